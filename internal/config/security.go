package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/segmentio/kafka-go/sasl"
	"github.com/spf13/pflag"
)

// TLS is a client's TLS settings. Any of them turns TLS on.
type TLS struct {
	Enabled    bool   `yaml:"enabled"`
	CAFile     string `yaml:"caFile"`
	CertFile   string `yaml:"certFile"`
	KeyFile    string `yaml:"keyFile"`
	ServerName string `yaml:"serverName"`
}

func (t TLS) build() (_ *tls.Config, err error) {
	if t == (TLS{}) {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName}
	if t.CAFile != "" {
		if config.RootCAs, err = readCAs(t.CAFile); err != nil {
			return nil, err
		}
	}
	if (t.CertFile == "") != (t.KeyFile == "") {
		return nil, errors.New("a client certificate needs both its certificate file and its key file")
	}
	if t.CertFile != "" {
		// Read at each handshake, so that a renewed certificate is picked up.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
			if err != nil {
				return nil, fmt.Errorf("reading the client certificate %s: %w", t.CertFile, err)
			}
			return &pair, nil
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, err
		}
	}
	return config, nil
}

func readCAs(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the CA: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

// KafkaSecurity is how to connect to the brokers that hold the audit log.
type KafkaSecurity struct {
	tls  TLS
	sasl SASL
}

// AddFlags defines the --kafka-tls* and --kafka-sasl* flags.
func (k *KafkaSecurity) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&k.tls.Enabled, "kafka-tls", false, "connect to Kafka with TLS; any other --kafka-tls flag implies it")
	flags.StringVar(&k.tls.CAFile, "kafka-tls-ca-file", "", "trust the PEM certificates in `FILE` instead of the system's")
	flags.StringVar(&k.tls.CertFile, "kafka-tls-cert-file", "", "present the PEM client certificate in `FILE`")
	flags.StringVar(&k.tls.KeyFile, "kafka-tls-key-file", "", "the PEM `FILE` with the key of --kafka-tls-cert-file")
	flags.StringVar(&k.tls.ServerName, "kafka-tls-server-name", "",
		"expect `NAME` in the brokers' certificates instead of their host names")
	k.sasl.addFlags(flags)
}

// Build returns the TLS settings and the SASL mechanism. Each is nil if it is off.
func (k *KafkaSecurity) Build() (*tls.Config, sasl.Mechanism, error) {
	config, err := k.tls.build()
	if err != nil {
		return nil, nil, fmt.Errorf("--kafka-tls: %w", err)
	}
	mechanism, err := k.sasl.build()
	if err != nil {
		return nil, nil, fmt.Errorf("--kafka-sasl: %w", err)
	}
	return config, mechanism, nil
}

// WebLogin is how a command logs in to the web pages of a watch.
type WebLogin struct {
	login Secret
	tls   TLS
}

// AddFlags defines --web-login and the flags for TLS.
func (w *WebLogin) AddFlags(flags *pflag.FlagSet) {
	SecretVar(flags, &w.login, "web-login", "log in to the web URL with `USER:PASSWORD`")
	flags.StringVar(&w.tls.CAFile, "web-ca-file", "", "trust the PEM certificates in `FILE` for the web URL")
	flags.StringVar(&w.tls.CertFile, "web-cert-file", "", "present the PEM client certificate in `FILE` to the web URL")
	flags.StringVar(&w.tls.KeyFile, "web-key-file", "", "the PEM `FILE` with the key of --web-cert-file")
}

// Build returns the user with the password, and the TLS settings. Each is nil if it is not set.
func (w *WebLogin) Build() (*url.Userinfo, *tls.Config, error) {
	config, err := w.tls.build()
	if err != nil || w.login == "" {
		return nil, config, err
	}
	user, password, found := strings.Cut(string(w.login), ":")
	if !found {
		return nil, nil, errors.New("--web-login must have the form USER:PASSWORD")
	}
	return url.UserPassword(user, password), config, nil
}
