// Package fix says what to do about a finding. A Fix is a value, from which the command and its undo are drawn.
// The lasting advice comes from what is known about faults and products, in the folder knowledge.
package fix

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tussle/tussle/detect/finding"
)

// Fix is one change that ends some trouble now. The zero value is none.
type Fix struct {
	Change Change
	// Cost says in whole sentences what the change does, and what is lost by it. A command that only reads has none.
	Cost string
}

// Lasting is a fix for the place that an object comes from.
type Lasting struct {
	finding.Fix
	// Live, if set, makes the same change in the cluster, where it would last. The command and its undo are drawn from it.
	Live Change
}

// Change is what a command does, such as SetWebhooks, Patch or Delete.
type Change interface {
	// scripts spells the change and its undo for a shell, and names any file that it leaves.
	scripts(Kubectl) (run, undo, backup string)
}

// backupFile stands in a Cost for the name of that file.
const backupFile = "{backup}"

// Kubectl writes commands for one cluster, each as one line for a POSIX shell. Names from a log go
// in only if Kubernetes would accept them, which leaves nothing that a shell reads.
type Kubectl struct {
	Cluster string
	// Context is the kubeconfig's name for the cluster, where that is known.
	Context string
	// Words and SystemUID are as in detect.Access.
	Words     []string
	SystemUID string
	// Finding is the id of the finding that the command is for.
	Finding string
}

// call stands in a script for kubectl with the flags that choose the cluster. No name and no JSON can hold it.
const call = "\x00"

// Command returns the lines that apply a fix and take it back, and its cost with the cluster that it is for.
func (k Kubectl) Command(f Fix) (run, cost, undo string) {
	if f.Change == nil {
		return "", "", ""
	}
	run, undo, backup := f.Change.scripts(k)
	cost = strings.Replace(f.Cost, backupFile, backup, 1)
	if cost != "" && k.Cluster != "" && k.Cluster != "default" {
		cost = "For cluster " + k.Cluster + ". " + cost
	}
	return k.line(run), cost, k.line(undo)
}

// Spell returns lasting fixes as a finding has them.
func (k Kubectl) Spell(lasting []Lasting) (fixes []finding.Fix) {
	for _, l := range lasting {
		if l.Live != nil {
			l.Command, l.Cost, l.Undo = k.Command(Fix{l.Live, l.Cost})
		}
		fixes = append(fixes, l.Fix)
	}
	return fixes
}

func (k Kubectl) line(script string) string {
	if script == "" {
		return ""
	}
	if k.SystemUID != "" {
		script = fmt.Sprintf("%s wait ns/kube-system --for=jsonpath={.metadata.uid}=%s --timeout=0 && { %s; }",
			call, shellQuote(k.SystemUID), script)
	}
	words := slices.Clone(k.Words)
	if len(words) == 0 {
		words = []string{"kubectl"}
	}
	if k.Context != "" {
		words = append(words, "--context", k.Context)
	}
	for i, word := range words {
		words[i] = shellQuote(word)
	}
	prefix := strings.Join(words, " ")
	const longestRepeated = 50
	if len(prefix) > longestRepeated && strings.Count(script, call) > 1 {
		return fmt.Sprintf(`(kube() { %s "$@"; }; %s)`, prefix, strings.ReplaceAll(script, call, "kube"))
	}
	return strings.ReplaceAll(script, call, prefix)
}

// backup names a file for a copy of something. Another cluster's, or another finding's, has another name.
func (k Kubectl) backup(of, extension string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", k.Finding, k.Context, k.Words, k.SystemUID))
	const longestName = 200
	return fmt.Sprintf("%.*s.%x.backup%s", longestName, of, sum[:4], extension)
}

// save is the script that keeps what "kubectl get" prints. It fails, and so stops what follows, if the file exists.
func save(arguments, file string) string {
	return fmt.Sprintf("(set -C; %s get %s > %s)", call, arguments, file)
}

var plainWord = regexp.MustCompile(`^[\w.:/@=-]+$`)

// shellQuote makes one word of any text.
func shellQuote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// IsName reports whether text is a name that Kubernetes accepts.
func IsName(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 }
