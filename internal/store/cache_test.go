package store

import (
	"testing"
)

func TestRuleCacheReplaceAll_OverlappingWrites_AreKept(t *testing.T) {
	newRule := func(id, name string) Stored { return Stored{ID: id, Name: name} }
	cache := newRuleCache()
	cache.put(newRule("absent", "old"))
	startedAt := cache.beginRead()
	cache.remove("deleted")
	cache.put(newRule("renamed", "new"))
	cache.replaceAll(
		startedAt,
		[]Stored{newRule("deleted", "old"), newRule("renamed", "old"), newRule("untouched", "old")},
	)

	if old := cache.listByName("old"); len(old) != 1 || old[0].ID != "untouched" || len(cache.listByName("new")) != 1 {
		t.Errorf(`listAll() = %v, expected only "untouched" named old and "renamed" named new`, cache.listAll())
	}
}
