package ingest

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func clustersOf(r reading) string {
	var names []string
	for _, event := range r.events {
		names = append(names, event.Cluster)
	}
	return strings.Join(names, " ")
}

func TestOneClusterExportedInSeveralWaysIsOne(t *testing.T) {
	files := map[string]string{}
	for _, form := range []string{"aks-event-hubs", "aks-audit-csv", "aks-diagnostics-api"} {
		files[form] = inForm(form, wantedEvent)
	}
	if got := clustersOf(readPaths(t, Options{Cluster: "unused"}, folderOf(t, files))); got != "prod prod prod" {
		t.Errorf("clusters are %s", got)
	}
}

func TestClustersOfOneShortNameNeverMix(t *testing.T) {
	for _, c := range []struct{ text, scope, otherScope, stable, otherStable string }{
		{inForm("aks-storage", wantedEvent), "SHOP", "BANK", "prod@7c1e/shop", "prod@7c1e/bank"},
		{inForm("eks-subscription", wantedEvent), "111122223333", "444", "prod@111122223333", "prod@444"},
		{gkeEntryWith(`{}`, ""), "europe-west1", "us-east1", "prod@shop/europe-west1", "prod@shop/us-east1"},
	} {
		other := strings.ReplaceAll(c.text, c.scope, c.otherScope)
		got := decodeText(c.text+other+c.text, nil)
		if want := "prod " + c.otherStable + " prod"; clustersOf(got) != want {
			t.Errorf("clusters are %s, want %s", clustersOf(got), want)
		}
		for _, r := range []reading{got, decodeText(other+c.text, nil)} {
			var stable []string
			for name := range maps.Keys(r.Spans) {
				stable = append(stable, r.StableName(name))
			}
			if !slices.Contains(stable, c.stable) || !slices.Contains(stable, c.otherStable) {
				t.Errorf("stable names are %v, want %s and %s", stable, c.stable, c.otherStable)
			}
		}
		if alone := decodeText(c.text, nil); alone.StableName("prod") != "prod" {
			t.Errorf("a cluster with no namesake is called %s", alone.StableName("prod"))
		}
		var later reading
		NewDecoder(Options{Scopes: got.Scopes}).Decode([]byte(other+c.text), "", Position{}, later.keep)
		if want := c.otherStable + " prod"; clustersOf(later) != want {
			t.Errorf("in a later run the clusters are %s, want %s", clustersOf(later), want)
		}
	}
}

func TestANameBeatsAnIDInAnyKeyOrder(t *testing.T) {
	const id, name = `"cluster_id":"d24a"`, `"labels":{"cluster":"prod"}`
	text := linesOf(`{"openshift":{`+id+","+name+"},"+wantedEvent[1:], `{"openshift":{`+name+","+id+"},"+wantedEvent[1:])
	if got := clustersOf(decodeText(text, nil)); got != "prod prod" {
		t.Errorf("clusters are %s", got)
	}
}

func TestWhoNamesTheCluster(t *testing.T) {
	var got reading
	decoder := NewDecoder(Options{Cluster: "option"})
	decoder.Decode([]byte(inForm("aks-storage", wantedEvent)+wantedEvent), "argument", Position{}, got.keep)
	decoder.Decode([]byte(wantedEvent), "", Position{}, got.keep)
	NewDecoder(Options{}).Decode([]byte(wantedEvent), "", Position{}, got.keep)
	if want := "prod argument option default"; clustersOf(got) != want {
		t.Errorf("clusters are %s, want %s", clustersOf(got), want)
	}
}
