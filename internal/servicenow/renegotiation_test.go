//go:build openssl

package servicenow

import (
	"bufio"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/nowlimits/terraform-provider-servicenow/internal/throttle"
)

// startRenegotiatingServer starts a TLS 1.2 server that requests a client certificate by renegotiation after it has
// read a request, and returns a configuration with that certificate. It uses OpenSSL, because a crypto/tls server
// cannot renegotiate.
func startRenegotiatingServer(t *testing.T) Config {
	t.Helper()
	directory := t.TempDir()
	newCommand := func(arguments string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "openssl", strings.Fields(arguments)...)
		command.Dir = directory
		return command
	}
	requireNoError(t, newCommand("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem "+
		"-out cert.pem -subj /CN=gateway -addext subjectAltName=IP:127.0.0.1").Run())
	readFile := func(name string) string {
		content, err := fs.ReadFile(os.DirFS(directory), name)
		requireNoError(t, err)
		return string(content)
	}

	server := newCommand("s_server -accept 127.0.0.1:0 -tls1_2 -cert cert.pem -key key.pem -CAfile cert.pem")
	stdin, err := server.StdinPipe()
	requireNoError(t, err)
	stdout, err := server.StdoutPipe()
	requireNoError(t, err)
	server.Stderr = server.Stdout
	requireNoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })

	addresses := make(chan string, 1)
	go func() {
		defer close(addresses)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if address, ok := strings.CutPrefix(lines.Text(), "ACCEPT "); ok {
				addresses <- address
			} else if strings.Contains(lines.Text(), " HTTP/1.1") {
				_, _ = io.WriteString(stdin, "R\n") // renegotiate and request a certificate
			} else if strings.Contains(lines.Text(), "verify return:1") {
				_, _ = io.WriteString(stdin, "HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\n"+`{"result":[]}`)
			}
		}
	}()
	config := newConfigForURL(t, "https://"+<-addresses, Credentials{})
	config.Credentials = Credentials{ClientCertificate: readFile("cert.pem"), ClientKey: readFile("key.pem")}
	config.CACertificate = config.Credentials.ClientCertificate
	return config
}

func TestTransport_RenegotiationWithCertificate_Succeeds(t *testing.T) {
	client, err := New(startRenegotiatingServer(t))
	requireNoError(t, err)
	_, _, err = client.ListFirst(t.Context(), testTable, Query{}, 1)
	requireNoError(t, err)
}

func TestTransport_RenegotiationWithoutCertificate_IsNotRetried(t *testing.T) {
	config := startRenegotiatingServer(t)
	config.Credentials = basicCredentials
	assertPermanentFailure(t, config, throttle.ClientCertificateRequired)
}
