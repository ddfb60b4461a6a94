package config

import (
	"maps"
	"strings"
	"testing"
)

// Nothing is bound here: the address is judged before any socket is opened.
func TestListenBeyondLoopbackNeedsAuthentication(t *testing.T) {
	for addr, loopback := range map[string]bool{
		":8443": false, "0.0.0.0:8443": false, "[::]:8443": false, "127.0.0.1:8443": true, "[::1]:8443": true,
	} {
		_, open := (&Listen{Addr: addr}).address(false)
		_, authenticated := (&Listen{Addr: addr}).address(true)
		_, allowed := (&Listen{Addr: addr, Anonymous: true}).address(false)
		if (open == nil) != loopback || authenticated != nil || allowed != nil {
			t.Errorf("%s: open %v, authenticated %v, allowed %v", addr, open, authenticated, allowed)
		}
	}
}

func TestTokenFileAsPeopleSaveIt(t *testing.T) {
	const a, b = "c2VjcmV0LXNlY3JldA==", "0123456789abcdef"
	for _, text := range []string{
		a + " prod\n" + b,
		"\ufeff" + a + ",prod\r\n\r\n" + b + ",\r\n",
		"# token, cluster\n  " + a + "\tprod # eu\n" + b + ";\n",
	} {
		if got, err := parseTokens([]byte(text)); err != nil || !maps.Equal(got, map[string]string{a: "prod", b: ""}) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
	for _, line := range []string{"prod " + b, "token,cluster", b + " prod eu", a + " staging"} {
		_, err := parseTokens([]byte(a + " prod\n" + line))
		if err == nil || !strings.HasPrefix(err.Error(), "line 2") ||
			strings.Contains(err.Error(), a) || strings.Contains(err.Error(), b) {
			t.Errorf("%q: want an error for line 2 that quotes no token, got %v", line, err)
		}
	}
}
