package cli

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestRun_Review_ReadsFiles(t *testing.T) {
	const (
		line = `{"endpoints":["GET /a"],"verdict":"no_cut","instance":"acme.example","resource":"r","later_key":1,` +
			`"changes":[{"endpoint":"GET /a","audience":"user:ann","old_limit":5,"new_limit":50}]}` + "\n"
		row = "| User `ann` | `GET /a` | 5 | 50 | **10× higher** |"
	)
	utf16Line, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(line)
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{
		"valid": line, "empty": "", "utf16": utf16Line, "crlf": "\ufeff\r\n" + strings.ReplaceAll(line, "\n", "\r\n"),
		"failed": strings.Replace(line, "no_cut", "failed", 1), "truncated": line + "\n" + line[:40],
		"plan": `{"format_version":"1.2"}`, "verdict": `{"verdict":"fine"}`,
	} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	for args, expected := range map[string]runResult{
		"valid":                 {stdout: row},
		"utf16":                 {stdout: row},
		"crlf":                  {stdout: row},
		"failed valid":          {stdout: "Check failed"},
		"empty":                 {stdout: "No rate limit change was reviewed\n"},
		"missing":               {stdout: "No rate limit change was reviewed\n"},
		"valid missing":         {stdout: "No rate limit change was reviewed in `missing`."},
		"valid truncated":       {exitCode: 1, stderr: "truncated: line 3 is malformed"},
		"plan":                  {exitCode: 1, stderr: `line 1 is malformed: the key "verdict" is missing`},
		"verdict":               {exitCode: 1, stderr: `unknown verdict "fine"`},
		".":                     {exitCode: 1, stderr: "read ."},
		"":                      {exitCode: 2, stderr: "no FILE given"},
		"-max-bytes 10 valid":   {exitCode: 2, stderr: "-max-bytes must be at least 1000, got 10"},
		"valid -max-bytes 2000": {exitCode: 2, stderr: "flags must precede FILE"},
		"-max-bytes 1000 valid" + strings.Repeat(" empty", 30): {stdout: "this comment omits"},
	} {
		t.Run(args, func(t *testing.T) { assertResult(t, runCLI("", strings.Fields("review "+args)...), expected) })
	}
}
