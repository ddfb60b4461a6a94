package config

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"
	"github.com/spf13/pflag"

	"github.com/tussle/tussle/ingest/listener"
	"github.com/tussle/tussle/internal/textfile"
)

// Listen sets up the audit webhook. Each field is one of the --listen flags.
type Listen struct {
	Addr                        string
	CertFile, KeyFile, ClientCA string
	Token                       Secret
	TokenFile                   string
	ClusterFromCert, Anonymous  bool
	// Accounts, Audience and KeysURL say which push subscriptions of Pub/Sub may post.
	Accounts          []string
	Audience, KeysURL string
	MaxBody           string
	MaxRequests       int64
}

// AddFlags defines the --listen* flags.
func (o *Listen) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Addr, "listen", "",
		"receive audit events from apiservers, Firehose and Pub/Sub on `ADDR`, such as 127.0.0.1:8443")
	flags.StringVar(&o.CertFile, "listen-tls-cert-file", "",
		"serve HTTPS with the PEM certificate in `FILE`; a renewed one is picked up")
	flags.StringVar(&o.KeyFile, "listen-tls-key-file", "", "the PEM `FILE` with the key of --listen-tls-cert-file")
	flags.Var(&o.Token, "listen-token", "accept this bearer `TOKEN` for any cluster; prefer TUSSLE_LISTEN_TOKEN")
	flags.StringVar(&o.TokenFile, "listen-token-file", "",
		"accept the bearer tokens in `FILE`, one per line; a cluster's name after a token limits it to that cluster")
	flags.StringVar(&o.ClientCA, "listen-client-ca-file", "",
		"accept client certificates signed by a CA in the PEM `FILE`")
	flags.BoolVar(&o.ClusterFromCert, "listen-cluster-from-cert", false,
		"take the cluster's name from the common name of the client certificate")
	flags.StringSliceVar(&o.Accounts, "listen-pubsub-account", nil,
		"accept Pub/Sub pushes from the service account `EMAIL`; EMAIL=CLUSTER limits it to one cluster; may be repeated")
	flags.StringVar(&o.Audience, "listen-pubsub-audience", "", "expect this `AUDIENCE` in Pub/Sub's tokens")
	flags.StringVar(&o.KeysURL, "listen-pubsub-keys-url", listener.GoogleKeysURL,
		"fetch the keys that sign Pub/Sub's tokens from `URL`")
	flags.BoolVar(&o.Anonymous, "listen-allow-anonymous", false,
		"allow an address other than loopback without tokens or client certificates")
	flags.StringVar(&o.MaxBody, "listen-max-body", humanize.IBytes(listener.DefaultMaxBody),
		"answer 413 to a request larger than `SIZE`")
	flags.Int64Var(&o.MaxRequests, "listen-max-requests", listener.DefaultMaxRequests,
		"answer 503 while `N` requests are in progress")
}

// Open binds the address.
func (o *Listen) Open(log zerolog.Logger) (*listener.Listener, error) {
	maxBody, err := humanize.ParseBytes(o.MaxBody)
	if err != nil || maxBody == 0 || maxBody > math.MaxInt32 {
		return nil, fmt.Errorf("--listen-max-body %q: must be a size above 0 and below 2GiB, such as 64MiB", o.MaxBody)
	}
	if o.MaxRequests < 1 {
		return nil, errors.New("--listen-max-requests must be at least 1")
	}
	l := &listener.Listener{
		ClusterFromCertificate: o.ClusterFromCert, MaxBody: int64(maxBody), MaxRequests: o.MaxRequests, Log: log,
	}
	if l.TLS, err = o.tls(log); err != nil {
		return nil, err
	}
	if l.Tokens, err = o.Tokens(); err != nil {
		return nil, err
	}
	if l.PubSub, err = o.pubSub(); err != nil {
		return nil, err
	}
	addr, err := o.address(len(l.Tokens) > 0 || l.PubSub != nil || o.ClientCA != "")
	if err != nil {
		return nil, err
	}
	if l.TLS == nil && len(l.Tokens) > 0 {
		log.Warn().Msg("the apiserver sends its token only to an https URL: " +
			"set --listen-tls-cert-file, unless a proxy ends TLS")
	}
	if l.Socket, err = net.ListenTCP("tcp", addr); err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return l, nil
}

func (o *Listen) address(authenticated bool) (*net.TCPAddr, error) {
	addr, err := net.ResolveTCPAddr("tcp", o.Addr)
	if err != nil {
		return nil, fmt.Errorf("--listen takes HOST:PORT, such as 127.0.0.1:8443: %w", err)
	}
	if !addr.IP.IsLoopback() && !authenticated && !o.Anonymous {
		return nil, fmt.Errorf("--listen %s is not a loopback address and has no authentication, so anyone could forge "+
			"audit events: set --listen-token-file or --listen-client-ca-file, listen on 127.0.0.1, or pass "+
			"--listen-allow-anonymous", o.Addr)
	}
	return addr, nil
}

func (o *Listen) tls(log zerolog.Logger) (*tls.Config, error) {
	switch {
	case (o.CertFile == "") != (o.KeyFile == ""):
		return nil, errors.New("--listen-tls-cert-file and --listen-tls-key-file go together")
	case o.ClusterFromCert && o.ClientCA == "":
		return nil, errors.New("--listen-cluster-from-cert needs --listen-client-ca-file")
	case o.ClientCA != "" && o.CertFile == "":
		return nil, errors.New("--listen-client-ca-file needs --listen-tls-cert-file and --listen-tls-key-file")
	case o.CertFile == "":
		return nil, nil
	}
	certificate, err := renewedCertificate(o.CertFile, o.KeyFile, log)
	if err != nil {
		return nil, fmt.Errorf("--listen-tls-cert-file and --listen-tls-key-file: %w", err)
	}
	server := &tls.Config{GetCertificate: certificate}
	if o.ClientCA == "" {
		return server, nil
	}
	if server.ClientCAs, err = readCAs(o.ClientCA); err != nil {
		return nil, fmt.Errorf("--listen-client-ca-file: %w", err)
	}
	return server, nil
}

type certificateSource = func(*tls.ClientHelloInfo) (*tls.Certificate, error)

// renewedCertificate reads the pair again for each connection, which an apiserver keeps for long.
// While the two files disagree, as in the middle of a renewal, it serves the last good pair.
func renewedCertificate(certFile, keyFile string, log zerolog.Logger) (certificateSource, error) {
	var good atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err == nil {
			good.Store(&pair)
		}
		return err
	}
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if err := load(); err != nil {
			log.Warn().Err(err).Msg("still serving the previous certificate")
		}
		return good.Load(), nil
	}, load()
}

// Tokens maps each token to the cluster that it is tied to, or to "".
func (o *Listen) Tokens() (map[string]string, error) {
	tokens := map[string]string{}
	if o.TokenFile != "" {
		text, err := os.ReadFile(o.TokenFile)
		if err == nil {
			tokens, err = parseTokens(text)
		}
		if err != nil {
			return nil, fmt.Errorf("--listen-token-file %s: %w", o.TokenFile, err)
		}
	}
	if o.Token != "" {
		tokens[string(o.Token)] = ""
	}
	return tokens, nil
}

// bearerToken is RFC 6750's syntax, long enough that a heading or swapped columns are not taken for a secret.
var bearerToken = regexp.MustCompile(`^[A-Za-z0-9._~+/-]{16,}=*$`)

// parseTokens maps each token to its cluster. Its errors never quote a line, which holds a secret.
func parseTokens(text []byte) (map[string]string, error) {
	text, err := textfile.Read(bytes.NewReader(text), 16)
	if err != nil {
		return nil, err
	}
	tokens := map[string]string{}
	for i, line := range strings.Split(string(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' })
		if len(words) == 0 {
			continue
		}
		if len(words) > 2 || !bearerToken.MatchString(words[0]) {
			return nil, fmt.Errorf("line %d: want a token of at least 16 letters, digits or -._~+/ "+
				"and then, optionally, a cluster", i+1)
		}
		if _, repeated := tokens[words[0]]; repeated {
			return nil, fmt.Errorf("line %d repeats an earlier token", i+1)
		}
		tokens[words[0]] = strings.Join(words[1:], "")
	}
	if len(tokens) == 0 {
		return nil, errors.New("holds no token")
	}
	return tokens, nil
}

// pubSub returns nil if Pub/Sub is not asked for.
func (o *Listen) pubSub() (*listener.PubSubPush, error) {
	if len(o.Accounts) == 0 && o.Audience == "" {
		return nil, nil
	}
	if len(o.Accounts) == 0 || o.Audience == "" {
		return nil, errors.New("--listen-pubsub-account and --listen-pubsub-audience go together")
	}
	keys, err := url.Parse(o.KeysURL)
	if err != nil || keys.Scheme != "https" && (keys.Scheme != "http" || !net.ParseIP(keys.Hostname()).IsLoopback()) {
		return nil, errors.New("--listen-pubsub-keys-url must be an https URL, or an http one with a loopback address")
	}
	push := &listener.PubSubPush{Audience: o.Audience, KeysURL: o.KeysURL, Accounts: map[string]string{}}
	for _, account := range o.Accounts {
		email, cluster, _ := strings.Cut(strings.TrimSpace(account), "=")
		email = strings.ToLower(email)
		if _, repeated := push.Accounts[email]; repeated || !strings.Contains(email, "@") {
			return nil, fmt.Errorf("--listen-pubsub-account %q: give each service account's address once", account)
		}
		push.Accounts[email] = cluster
	}
	return push, nil
}
