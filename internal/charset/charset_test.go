package charset

import "testing"

func TestDecode(t *testing.T) {
	for name, c := range map[string]struct{ input, expected string }{
		"empty":              {"", ""},
		"one byte":           {"a", "a"},
		"UTF-8":              {"aé", "aé"},
		"UTF-8 with BOM":     {"\xef\xbb\xbfaé", "aé"},
		"only a BOM":         {"\xef\xbb\xbf", ""},
		"UTF-16LE with BOM":  {"\xff\xfea\x00\xe9\x00", "aé"},
		"UTF-16BE with BOM":  {"\xfe\xff\x00a\x00\xe9", "aé"},
		"truncated UTF-16":   {"\xff\xfea\x00b", "a\ufffd"},
		"invalid UTF-8 byte": {"a\xe9", "a\xe9"},
	} {
		t.Run(name, func(t *testing.T) {
			if actual := Decode(c.input); actual != c.expected {
				t.Errorf("Decode(%q) = %q, expected %q", c.input, actual, c.expected)
			}
		})
	}
}
