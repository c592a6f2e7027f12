// Package store reads and writes the rate limit rules of one instance. It provides the column mapping, a rule cache
// that all reads share, and idempotent writes.
package store

import (
	"github.com/nowlimits/terraform-provider-servicenow/internal/directory"
	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// Store reads and writes an instance's rules through a cache. It is safe for concurrent use.
type Store struct {
	source    *lookup.Source
	client    *servicenow.Client
	directory *directory.Directory
	// username is the configured login name, or empty if the authentication method has none.
	username string

	cache *ruleCache
	// coverage is the coverage of the read that loaded the cache.
	coverage    *lookup.Value[servicenow.Coverage]
	byID        *lookup.Cache[ruleResult]
	hiddenRules *lookup.HiddenRowFinder // by endpoint

	creates createTracker
	locks   keyedMutex
}

// New returns a Store with an empty cache.
func New(source *lookup.Source, directory *directory.Directory, username string) *Store {
	s := &Store{
		source:    source,
		client:    source.Client(),
		directory: directory,
		username:  username,
		cache:     newRuleCache(),
	}
	s.coverage = lookup.NewValue(source, s.fetchAllRules)
	s.byID = lookup.NewCache(source, s.fetchRulesByID)
	s.hiddenRules = lookup.NewHiddenRowFinder(source, RulesTable.Name, endpointColumn)
	return s
}
