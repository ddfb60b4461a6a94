package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	toolkit "github.com/prometheus/exporter-toolkit/web"
	"go.yaml.in/yaml/v2"
	"golang.org/x/crypto/bcrypt"

	"github.com/tussle/tussle/internal/textfile"
	"github.com/tussle/tussle/sinks/report/htmlreport"
)

type userKey struct{}

// userOf returns who has logged in, or nothing where there is no login.
func userOf(r *http.Request) string {
	user, _ := r.Context().Value(userKey{}).(string)
	return user
}

// guard keeps out other sites, and callers without a login where one is needed.
func (o Options) guard(isLocal bool, site http.Handler) http.Handler {
	policy := htmlreport.Policy(styleSheet) + "; form-action 'self'; frame-ancestors 'none'"
	origins := http.NewCrossOriginProtection()
	if o.URL != nil {
		_ = origins.AddTrustedOrigin(o.URL.Scheme + "://" + o.URL.Host) // ParseURL has checked it.
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Added, so that a policy from the web configuration can only tighten this one.
		w.Header().Add("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")

		// exporter-toolkit reads the file for each request, and lets everyone in once it has lost its users.
		l, err := readLogin(o.ConfigFile)
		user := l.user(r)
		switch {
		case err != nil, user == "" && (!isLocal || l.isRequired()):
			o.Log.Error().Err(err).Msg("refusing web requests, as --web-config-file no longer gives a working login")
			http.Error(w, "The login is not set up properly. See the log of tussle watch.", http.StatusServiceUnavailable)
		case user == "" && !o.isOwnHost(r.Host):
			http.Error(w, "Without a login, the pages are served only as localhost or as --web-url.", http.StatusForbidden)
		case origins.Check(asUnsafe(r)) != nil:
			http.Error(w, "Requests from other sites are refused.", http.StatusForbidden)
		default:
			site.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), userKey{}, user)))
		}
	})
}

// isOwnHost stops DNS rebinding, by which another site's name comes to stand for loopback.
func (o Options) isOwnHost(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	address, err := netip.ParseAddr(name)
	return err == nil && address.IsLoopback() || strings.EqualFold(name, "localhost") ||
		o.URL != nil && strings.EqualFold(name, o.URL.Hostname())
}

// asUnsafe has a read checked too if it names its origin. A script's does, and a link from Slack does not.
func asUnsafe(r *http.Request) *http.Request {
	if r.Header.Get("Origin") != "" {
		r = new(*r)
		r.Method = http.MethodPost
	}
	return r
}

// login is what the web configuration file asks of a caller. exporter-toolkit enforces it.
type login struct{ toolkit.Config }

// quotedValue is how the YAML decoder quotes what it could not use, which may be a password.
var quotedValue = regexp.MustCompile(" `[^`]*`")

func readLogin(path string) (l login, err error) {
	if path == "" {
		return l, nil
	}
	text, err := textfile.ReadSmall(path)
	if err != nil {
		return l, err
	}
	if err := yaml.UnmarshalStrict(text, &l.Config); err != nil {
		return l, errors.New(quotedValue.ReplaceAllString(err.Error(), ""))
	}
	for user, hash := range l.Users {
		if _, err := bcrypt.Cost([]byte(hash)); err != nil {
			return l, fmt.Errorf("the password of %q must be a bcrypt hash: make one with htpasswd -nBC 10 USER", user)
		}
	}
	return l, nil
}

func (l login) isRequired() bool { return len(l.Users) > 0 || l.requiresCertificate() }

// requiresCertificate is false without a CA of one's own, since any public one would then do.
func (l login) requiresCertificate() bool {
	tls := l.TLSConfig
	return tls.ClientAuth == "RequireAndVerifyClientCert" && (tls.ClientCAs != "" || tls.ClientCAsText != "")
}

// user returns who made a request that exporter-toolkit has let in, or nothing.
func (l login) user(r *http.Request) string {
	if name, _, given := r.BasicAuth(); given && l.Users[name] != "" {
		return name
	}
	if len(l.Users) > 0 || !l.requiresCertificate() || r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
		return ""
	}
	c := r.TLS.VerifiedChains[0][0]
	names := slices.Concat([]string{c.Subject.CommonName}, c.EmailAddresses, c.DNSNames)
	return cmp.Or(cmp.Or(names...), "certificate "+c.SerialNumber.String())
}

// checkLogin refuses a start that would show the history to everyone.
func (o Options) checkLogin(isLocal bool) error {
	l, err := readLogin(o.ConfigFile)
	if err == nil {
		err = toolkit.Validate(o.ConfigFile)
	}
	switch {
	case err != nil:
		return fmt.Errorf("--web-config-file: %w", err)
	case isLocal:
	case !l.isRequired():
		return fmt.Errorf("--web-listen %s reaches beyond loopback, so it needs a login: give --web-config-file with "+
			"basic_auth_users or required client certificates, or listen on 127.0.0.1", o.Listen)
	case !l.TLSConfig.IsEnabled():
		o.Log.Warn().Msg("the web pages take passwords without TLS: set tls_server_config, unless a proxy in front has it")
	}
	return nil
}
