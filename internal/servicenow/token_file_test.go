package servicenow

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTokenFile_EncodedByWindowsTools_IsDecoded(t *testing.T) {
	for name, content := range map[string]string{
		"UTF-8 with BOM":    "\xef\xbb\xbfab\r\n",
		"UTF-16LE with BOM": "\xff\xfea\x00b\x00\r\x00\n\x00",
		"UTF-16BE with BOM": "\xfe\xff\x00a\x00b",
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "token")
			requireNoError(t, os.WriteFile(path, []byte(content), 0o600))
			token, err := tokenFile(path).Token()
			requireNoError(t, err)
			assertEqual(t, "token", token.AccessToken, "ab")
		})
	}
}
