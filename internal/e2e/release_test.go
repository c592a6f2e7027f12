//go:build release

package e2e

import (
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/toolchain"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/workspace"
)

const (
	repositoryRoot = "../.."
	releaseName    = "terraform-provider-servicenow_1.2.3"
	archiveName    = releaseName + "_" + runtime.GOOS + "_" + runtime.GOARCH + ".zip"
	checksumsName  = releaseName + "_SHA256SUMS"
)

func runCommand(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	c := exec.Command(name, args...) //nolint:noctx // cleanup functions run after t.Context is canceled
	c.Dir, c.Env, c.Stderr = dir, append(os.Environ(), env...), &stderr
	stdout, err := c.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s%s", name, args, err, stdout, &stderr)
	}
	return string(stdout)
}

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	fixture.RequireNoError(t, err)
	return content
}

// useWorkspaceWithoutMirror switches to a new directory with no CLI configuration, so that init must install the
// provider.
func (env *testEnv) useWorkspaceWithoutMirror(requirements string, variables ...string) {
	env.workspace = workspace.New(mirror.CLI, env.t.TempDir(), append(env.Environment(), variables...)...)
	env.writeFile("versions.tf", requirements)
	env.writeConfig(ruleBlock("a"))
}

func TestRelease_MakeInstall_InitFindsProvider(t *testing.T) {
	env, home := newTestEnv(t), t.TempDir()
	runCommand(t, repositoryRoot, nil, "make", "install", "PLUGINS="+filepath.Join(home, ".terraform.d", "plugins"))
	env.useWorkspaceWithoutMirror(workspace.RequiredProviders, "HOME="+home)
	env.mustRun("init")
	env.apply()
	env.assertStateMatchesServer(1)
}

func TestRelease_MakeMirror_WorkflowInstallsProvider(t *testing.T) {
	r := newWorkflowRunner(t)
	providers := filepath.Join(r.repository, "providers")
	fixture.RequireNoError(t, os.Remove(providers))
	runCommand(t, repositoryRoot, nil, "make", "mirror", "MIRROR="+providers)
	r.assertJob("record", true)
	r.writeConfig(policyBlock("p", "all_users = 5"))
	r.assertJob("apply", true)
	r.assertLimits(incidentEndpoint, "all=5")

	lock := []string{"providers", "lock", "-fs-mirror=../providers", "-platform=linux_amd64"}
	r.newOutput(runCommand(t, r.workspace.Dir, r.workspace.Env, mirror.CLI.Path, lock...)).assertContains("Success!")
}

// release is GoReleaser's output directory and the signing key.
type release struct{ distDirectory, keyID, publicKey string }

// buildRelease runs GoReleaser on a tagged copy of the source, for the host platform only.
func buildRelease(t *testing.T) release {
	t.Helper()
	goreleaser, err := toolchain.FindTool(t.Context(), "goreleaser")
	fixture.RequireNoError(t, err)

	keyring, err := os.MkdirTemp("", "gpg") //nolint:usetesting // the agent's socket needs a short path
	fixture.RequireNoError(t, err)
	env := []string{
		"GNUPGHOME=" + keyring,
		"GPG_FINGERPRINT=release@example.invalid",
		"GIT_CONFIG_GLOBAL=" + os.DevNull,
	}
	t.Cleanup(func() {
		runCommand(t, "", env, "gpgconf", "--kill", "all")
		_ = os.RemoveAll(keyring)
	})
	runCommand(t, "", env, "gpg", "--batch", "--passphrase", "",
		"--quick-generate-key", "release@example.invalid", "rsa3072", "sign", "never")
	keyID := regexp.MustCompile(`(?m)^pub:(?:[^:]*:){3}(\w+)`).
		FindStringSubmatch(runCommand(t, "", env, "gpg", "--list-keys", "--with-colons"))[1]

	source := t.TempDir()
	fixture.RequireNoError(
		t,
		os.CopyFS(filepath.Join(source, "internal"), os.DirFS(filepath.Join(repositoryRoot, "internal"))),
	)
	for _, name := range []string{
		"go.mod", "go.sum", "main.go", "LICENSE", ".gitignore", ".goreleaser.yml", "terraform-registry-manifest.json",
	} {
		content := readFile(t, repositoryRoot, name)
		if name == ".goreleaser.yml" {
			content = regexp.MustCompile(`targets: .*`).
				ReplaceAll(content, []byte("targets: ["+runtime.GOOS+"_"+runtime.GOARCH+"]"))
		}
		fixture.RequireNoError(t, os.WriteFile(filepath.Join(source, name), content, 0o600))
	}
	for _, args := range []string{
		"init", "add .", "-c user.name=test -c user.email=test@example.invalid commit -m release", "tag v1.2.3",
		"remote add origin https://example.invalid/nowlimits/terraform-provider-servicenow",
	} {
		runCommand(t, source, env, "git", strings.Fields(args)...)
	}
	configPath, err := filepath.Abs(filepath.Join(repositoryRoot, ".goreleaser.yml"))
	fixture.RequireNoError(t, err)
	runCommand(t, source, env, goreleaser, "check", configPath)
	runCommand(t, source, env, goreleaser, "release", "--skip=publish,announce")
	return release{
		distDirectory: filepath.Join(source, "dist"),
		keyID:         keyID,
		publicKey:     runCommand(t, "", env, "gpg", "--armor", "--export"),
	}
}

// startRegistry serves r from a provider registry on loopback, and returns its host and the path of its TLS
// certificate.
func (r release) startRegistry(t *testing.T) (host, certificateFile string) {
	t.Helper()
	type object = map[string]any
	mux := http.NewServeMux()
	handleJSON := func(path string, body object) {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	const provider = "/v1/providers/nowlimits/servicenow/"
	handleJSON("/.well-known/terraform.json", object{"providers.v1": "/v1/providers/"})
	handleJSON(provider+"versions", object{"versions": []object{
		{
			"version":   "1.2.3",
			"protocols": []string{"6.0"},
			"platforms": []object{{"os": runtime.GOOS, "arch": runtime.GOARCH}},
		},
	}})
	handleJSON(provider+"1.2.3/download/"+runtime.GOOS+"/"+runtime.GOARCH, object{
		"protocols":             []string{"6.0"},
		"os":                    runtime.GOOS,
		"arch":                  runtime.GOARCH,
		"filename":              archiveName,
		"download_url":          "/" + archiveName,
		"shasums_url":           "/" + checksumsName,
		"shasums_signature_url": "/" + checksumsName + ".sig",
		"shasum":                fmt.Sprintf("%x", sha256.Sum256(readFile(t, r.distDirectory, archiveName))),
		"signing_keys":          object{"gpg_public_keys": []object{{"key_id": r.keyID, "ascii_armor": r.publicKey}}},
	})
	mux.Handle("/", http.FileServer(http.Dir(r.distDirectory)))

	certificate, server := newCertificate(t, "localhost"), httptest.NewUnstartedServer(mux)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate.pair}}
	server.StartTLS()
	t.Cleanup(server.Close)
	certificateFile = filepath.Join(t.TempDir(), "registry.pem")
	fixture.RequireNoError(t, os.WriteFile(certificateFile, []byte(certificate.text), 0o600))
	return strings.Replace(server.URL, "https://127.0.0.1", "localhost", 1), certificateFile
}

func TestRelease_Registry_InstallsOnlyWithValidSignature(t *testing.T) {
	env, r := newTestEnv(t), buildRelease(t)
	checksums := string(readFile(t, r.distDirectory, checksumsName))
	manifest := fmt.Sprintf(
		"%x  %s_manifest.json",
		sha256.Sum256(readFile(t, repositoryRoot, "terraform-registry-manifest.json")),
		releaseName,
	)
	env.newOutput(checksums).assertContains(archiveName, manifest)
	env.newOutput(string(readFile(t, r.distDirectory, checksumsName+".sig"))).assertNotContains("BEGIN PGP")

	host, certificateFile := r.startRegistry(t)
	install := func() {
		env.useWorkspaceWithoutMirror(
			strings.Replace(workspace.RequiredProviders, "nowlimits", host+"/nowlimits", 1),
			"SSL_CERT_FILE="+certificateFile,
			"HOME="+t.TempDir(),
		)
	}
	install()
	env.mustRun("init").assertContains("v1.2.3", r.keyID)
	_, err := os.Stat(
		filepath.Join(env.workspace.Dir, ".terraform", "providers", host, "nowlimits", "servicenow", "1.2.3",
			runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-servicenow_v1.2.3"),
	)
	fixture.RequireNoError(t, err)
	env.apply()
	env.assertStateMatchesServer(1)

	fixture.RequireNoError(
		t,
		os.WriteFile(
			filepath.Join(r.distDirectory, checksumsName),
			[]byte(checksums+strings.Repeat("0", 64)+"  another.zip\n"),
			0o600,
		),
	)
	install()
	env.runExpectingError("init").assertContains("signature")
}
