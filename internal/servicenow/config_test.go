package servicenow

import (
	"strings"
	"testing"
)

func TestParseInstanceURL(t *testing.T) {
	for text, expected := range map[string]string{
		"acme":                     "https://acme.service-now.com",
		" ACME.service-now.com.\n": "https://acme.service-now.com",
		"HTTPS://acme.service-now.com/now/nav/ui?x=1": "https://acme.service-now.com",
		"snow.example:8443/":                          "https://snow.example:8443",
		"http://localhost:8429":                       "http://localhost:8429",
		"http://[::1]:8429":                           "http://[::1]:8429",

		"acme.service-now.com/sp?id=index":      "https://acme.service-now.com",
		"acme/esc":                              "https://acme.service-now.com",
		"snow.example/api/now/table/incident":   "https://snow.example",
		"snow.example/api/x_acme/orders":        "https://snow.example",
		"snow.example/now/nav/ui/home.do":       "https://snow.example",
		"snow.example/login.do;jsessionid=1":    "https://snow.example",
		"gw.example/Snow/":                      "https://gw.example/Snow",
		"gw.example//it//snow?x=1#y":            "https://gw.example/it/snow",
		"gw.example/snow/nav_to.do?uri=%2Fhome": "https://gw.example/snow",
		"gw.example/snow/api":                   "https://gw.example/snow",
		"gw.example/apis/nowhere":               "https://gw.example/apis/nowhere",
		"gw.example/api/snow/api/now":           "https://gw.example/api/snow",
		"gw.example/a%2Fb":                      "https://gw.example/a%2Fb",
	} {
		t.Run(text, func(t *testing.T) {
			actual, err := ParseInstanceURL(text)
			if err != nil || actual.String() != expected {
				t.Errorf("ParseInstanceURL(%q) = %v, %v; expected %s", text, actual, err, expected)
			}
		})
	}
	for _, text := range []string{
		"", "http://acme", "http://127.0.0.1.example", "ftp://localhost", "two words",
		"https://me:secret@acme", "https://me:secret@ac me",
	} {
		t.Run(text, func(t *testing.T) {
			actual, err := ParseInstanceURL(text)
			if err == nil || strings.Contains(err.Error(), "secret") {
				t.Errorf("ParseInstanceURL(%q) = %v, %v; expected an error without the password", text, actual, err)
			}
		})
	}
}

func TestParseInstanceName_IsIdempotent(t *testing.T) {
	for text, expected := range map[string]string{
		"acme":                                "acme.service-now.com",
		"https://gw.example:8443/snow/":       "gw.example/snow",
		"https://gw.example/api/snow/api/now": "gw.example/api/snow",
		"http://[::1]:8429/snow":              "::1/snow",
	} {
		t.Run(text, func(t *testing.T) {
			for _, input := range []string{text, expected} {
				actual, err := ParseInstanceName(input)
				if err != nil || actual != expected {
					t.Errorf("ParseInstanceName(%q) = %q, %v; expected %q", input, actual, err, expected)
				}
			}
		})
	}
}

func TestSelectMethod_IncompleteOrMixedCredentials_Fails(t *testing.T) {
	for cause, credentials := range map[string]Credentials{
		"no credentials":           {},
		"set together":             {Username: "u"},
		"client_id and client_se":  {RefreshToken: "r"},
		"access_token cannot":      {AccessToken: "t", APIKey: "k"},
		"api_key cannot":           {APIKey: "k", Username: "u", Password: "p"},
		"refresh_token cannot":     {ClientID: "i", ClientSecret: "s", RefreshToken: "r", Username: "u", Password: "p"},
		"access_token_file cannot": {AccessTokenFile: "f", OIDCAudience: "a"},
		"oidc_audience cannot":     {OIDCAudience: "a", TokenURL: "u"},
		"are for OAuth":            {Username: "u", Password: "p", Scopes: "s"},
		"line breaks":              {APIKey: "k\r\nX-Other: 1"},
	} {
		t.Run(cause, func(t *testing.T) {
			_, err := credentials.trimWhitespace().selectMethod()
			if err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("selectMethod() error = %v, expected it to contain %q", err, cause)
			}
		})
	}
}
