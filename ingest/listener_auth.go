package ingest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"
)

// fitsAsCluster judges a name from a request, which ends up in alerts, labels and stored keys.
func fitsAsCluster(name string) bool {
	return utf8.ValidString(name) && utf8.RuneCountInString(name) <= 253 &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
}

// senders decides who may send events, and for which cluster.
type senders struct {
	// Keyed by hash, so that the time of a look-up says nothing about a token.
	tokens                 map[[sha256.Size]byte]string
	certificates           bool
	clusterFromCertificate bool
}

func newSenders(l *Listener) senders {
	s := senders{
		tokens:                 map[[sha256.Size]byte]string{},
		certificates:           l.TLS != nil && l.TLS.ClientCAs != nil,
		clusterFromCertificate: l.ClusterFromCertificate,
	}
	for token, cluster := range l.Tokens {
		s.tokens[sha256.Sum256([]byte(token))] = cluster
	}
	return s
}

func (s senders) anonymous() bool { return len(s.tokens) == 0 && !s.certificates }

// cluster returns the cluster that a request speaks for, or "" if nothing names one, and whether
// its credential is tied to it.
func (s senders) cluster(r *http.Request) (name string, tied bool, refused *refusal) {
	own, refused := s.authenticate(r)
	switch named := r.PathValue("cluster"); {
	case refused != nil:
		return "", false, refused
	case !fitsAsCluster(named):
		return "", false, &refusal{http.StatusBadRequest, "a cluster's name has up to 253 printable characters and no spaces"}
	case own != "" && named != "" && named != own:
		return "", false, forbidden(own, named)
	default:
		return cmp.Or(own, named), own != "", nil
	}
}

// speaksOnlyFor closes the other way to name a cluster, which is a log shipper's envelope.
func speaksOnlyFor(own string, body []byte) *refusal {
	for named := range NewDecoder(Options{Cluster: own}).Decode(body, "", Position{}, func(*Event) {}).Spans {
		if named != own {
			return forbidden(own, named)
		}
	}
	return nil
}

func forbidden(own, named string) *refusal {
	return &refusal{http.StatusForbidden, fmt.Sprintf("this credential is for cluster %q, not %.253q", own, named)}
}

// authenticate returns the cluster that the request's credential is tied to, if any.
func (s senders) authenticate(r *http.Request) (string, *refusal) {
	if s.anonymous() {
		return "", nil
	}
	if s.certificates && r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
		if !s.clusterFromCertificate {
			return "", nil
		}
		if name := r.TLS.VerifiedChains[0][0].Subject.CommonName; name != "" {
			return name, nil
		}
		return "", &refusal{http.StatusForbidden, "the client certificate has no common name to name its cluster"}
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		reason := "no bearer token or client certificate was sent"
		if r.TLS == nil {
			reason += "; the apiserver sends them only to an https URL"
		}
		return "", &refusal{http.StatusUnauthorized, reason}
	}
	cluster, known := s.tokens[sha256.Sum256([]byte(token))]
	if !known {
		return "", &refusal{http.StatusUnauthorized, "the bearer token is not known"}
	}
	return cluster, nil
}
