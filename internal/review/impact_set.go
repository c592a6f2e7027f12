package review

// impactBatchSize is the number of impacts that are evaluated at once, and above which an impactSet merges them. It
// bounds memory when a history has a million callers.
const impactBatchSize = 20_000

// impactSet collects throttled impacts. Above impactBatchSize, it retains only the worst of the impacts that have the
// same user and new limit, which is all that a verdict and an acceptance depend on.
type impactSet struct {
	impacts []userImpact
	// indexes is nil until merging starts.
	indexes map[impactKey]int
}

type impactKey struct {
	userID   string
	newLimit int64
}

func (s *impactSet) add(impact userImpact) {
	if s.indexes != nil {
		s.merge(impact)
		return
	}
	if s.impacts = append(s.impacts, impact); len(s.impacts) > impactBatchSize {
		unmerged := s.impacts
		s.impacts, s.indexes = nil, map[impactKey]int{}
		for _, impact := range unmerged {
			s.merge(impact)
		}
	}
}

func (s *impactSet) merge(impact userImpact) {
	key := impactKey{impact.peak.User.ID, impact.newLimit()}
	index, exists := s.indexes[key]
	if !exists {
		s.indexes[key], s.impacts = len(s.impacts), append(s.impacts, impact)
		return
	}
	retained := &s.impacts[index]
	mergedCount := retained.mergedCount + 1
	if compareExcessDemand(impact, *retained) < 0 {
		*retained = impact
	}
	retained.mergedCount = mergedCount
}

// countRows returns the number of pairs of user and endpoint that impacts represent.
func countRows(impacts []userImpact) int {
	rowCount := len(impacts)
	for i := range impacts {
		rowCount += int(impacts[i].mergedCount)
	}
	return rowCount
}
