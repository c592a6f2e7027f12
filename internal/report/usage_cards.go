package report

import (
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/analysis"
)

// listCards fills links to MaxCharts callers by rank, and returns their cards. A user's cards are adjacent, at the rank
// of the first.
func (w usageWriter) listCards(links callerLinks) (withFindings, others []callerCard) {
	var userIDs []string
	byUser := map[string][]*analysis.Caller{}
	for _, c := range w.RankCallers() {
		if _, isLinked := links[c]; isLinked || len(links) < MaxCharts {
			links.add(c)
			if byUser[c.User.ID] == nil {
				userIDs = append(userIDs, c.User.ID)
			}
			byUser[c.User.ID] = append(byUser[c.User.ID], c)
		}
	}
	for _, id := range userIDs {
		cards := &others
		if len(byUser[id][0].Findings) > 0 {
			cards = &withFindings
		}
		for _, c := range byUser[id] {
			*cards = append(*cards, w.newCard(c, links))
		}
	}
	return withFindings, others
}

func (w usageWriter) newCard(c *analysis.Caller, links callerLinks) callerCard {
	const absent = "–"
	card := callerCard{
		callerLink: links[c], Limit: formatCallerLimit(c), Peak: absent, Typical: absent, Suggested: absent,
		Trend: w.formatTrend(c), Chart: w.newDemandChart(c), Notes: w.listNotes(c),
	}
	// A reader who follows a link to the card does not see the legend.
	if card.Caption = "Peak requests per hour."; len(w.ListGaps(c.Observed)) > 0 {
		card.Caption += " Hatched: not observed."
	}
	if peak := c.SizingPeak.Requests; peak > 0 {
		card.Peak, card.Suggested = formatInteger(peak), formatInteger(analysis.SuggestLimit(peak))
		card.PeakHour, card.Alternative = w.formatPeakHour(c.SizingPeak), w.formatAlternativeLimit(c)
	}
	if typical := c.ComputeTypicalPeak(); typical > 0 {
		card.Typical = formatInteger(typical)
	}
	for _, finding := range c.Findings {
		card.Badges = append(card.Badges, findingStyles[finding])
	}
	card.Episodes, card.OmittedEpisodes = w.listEpisodeRows(analysis.ListEpisodes(c), maxCallerEpisodes, links)
	return card
}
