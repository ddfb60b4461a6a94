package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"
	authenticationv1 "k8s.io/api/authentication/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // The one auth provider that kubectl still has.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/tussle/tussle/detect"
	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/fix"
	"github.com/tussle/tussle/ingest/kube"
)

// Connection is a cluster, as a kubeconfig chooses it. In a Pod there is no context.
type Connection struct {
	Client                            *kube.Client
	Context, DefaultNamespace, Server string
	// User is nil unless the kubeconfig or the flags show who it is. To ask the cluster would take a write.
	User *authenticationv1.UserInfo
	// files has the kubeconfigs that were read, and serverName is their tls-server-name.
	files      []string
	serverName string
	// systemUID is set in a Pod.
	systemUID string
}

// ErrNoCluster says that there is no kubeconfig at all.
var ErrNoCluster = errors.New("no cluster is configured: give --kubeconfig, or set KUBECONFIG")

// Connect chooses a cluster as kubectl does. The path may be empty.
func Connect(ctx context.Context, path string, flags *clientcmd.ConfigOverrides, agent string) (*Connection, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	rules.MigrationRules = nil // They would write to the home directory.
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, flags)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, ErrNoCluster
	} else if err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	config.UserAgent = agent
	c := &Connection{Server: config.Host, serverName: config.ServerName, User: userOf(config)}
	if c.Client, err = kube.NewClient(config); err != nil {
		return nil, fmt.Errorf("kubeconfig: %w", err)
	}
	// Loading has just succeeded.
	file, _ := loader.RawConfig()
	c.DefaultNamespace, _, _ = loader.Namespace()
	c.Context = cmp.Or(flags.CurrentContext, file.CurrentContext)
	for _, path := range rules.GetLoadingPrecedence() {
		whole, absErr := filepath.Abs(path)
		if _, err := os.Stat(path); err == nil && absErr == nil {
			c.files = append(c.files, whole)
		}
	}
	if c.Context == "" && flags.ClusterInfo.Server == "" {
		// Within a Pod every cluster has the same address, so a UID tells them apart. If that cannot be read, commands
		// name the address, and so fail anywhere else.
		system := kube.Target{Resource: kube.Namespaces, Name: "kube-system"}
		_, _ = c.Client.List(ctx, system, func(object []byte) { c.systemUID = gjson.GetBytes(object, "metadata.uid").Str })
	}
	return c, nil
}

// userOf knows an impersonated user, and one with a client certificate.
func userOf(config *rest.Config) *authenticationv1.UserInfo {
	if as := config.Impersonate; as.UserName != "" {
		return admission.UserNamed(as.UserName, as.Groups...)
	}
	certificates, err := cert.ParseCertsPEM(config.CertData)
	if len(config.CertData) == 0 {
		certificates, err = cert.CertsFromFile(config.CertFile)
	}
	// Beside a token, a certificate may be only for a proxy.
	if err != nil || config.BearerToken != "" {
		return nil
	}
	return admission.UserNamed(certificates[0].Subject.CommonName, certificates[0].Subject.Organization...)
}

// Kubectl writes commands for the person who made this connection.
func (c *Connection) Kubectl(rules detect.Rules, cluster string) fix.Kubectl {
	rules = c.aimHere(rules, cluster)
	return rules.Kubectl(cluster)
}

// aimHere ties a cluster's commands to this connection, for the person who made it.
// Many kubeconfigs call their context "default", and the next shell may have another.
func (c *Connection) aimHere(rules detect.Rules, cluster string) detect.Rules {
	words := []string{"kubectl"}
	switch len(c.files) {
	case 0:
	case 1:
		words = append(words, "--kubeconfig", c.files[0])
	default:
		words = []string{"env", "KUBECONFIG=" + strings.Join(c.files, string(os.PathListSeparator)), "kubectl"}
	}
	return c.aim(rules, cluster, append(words, c.serverFlags()...))
}

// AimAnywhere is for commands that others run with kubeconfigs of their own.
func (c *Connection) AimAnywhere(rules detect.Rules, cluster string) detect.Rules {
	if rules.Contexts[cluster] != "" {
		// The settings say how those others reach it.
		return c.aim(rules, cluster, nil)
	}
	return c.aim(rules, cluster, append([]string{"kubectl"}, c.serverFlags()...))
}

func (c *Connection) aim(rules detect.Rules, cluster string, kubectl []string) detect.Rules {
	contexts := map[string]string{cluster: c.Context}
	maps.Copy(contexts, rules.Contexts)
	rules.Contexts = contexts
	rules.Access = detect.Access{Cluster: cluster, Kubectl: kubectl, SystemUID: c.systemUID}
	return rules
}

// serverFlags make kubectl fail with another cluster's credentials.
func (c *Connection) serverFlags() []string {
	server, err := url.Parse(c.Server)
	if err != nil || c.systemUID != "" {
		return nil
	}
	server.User = nil
	if c.serverName != "" {
		return []string{"--server", server.String(), "--tls-server-name", c.serverName}
	}
	return []string{"--server", server.String()}
}
