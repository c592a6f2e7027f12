package history

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nowlimits/terraform-provider-servicenow/internal/errs"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit"
	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/fixture"
	"github.com/nowlimits/terraform-provider-servicenow/internal/testutil/rulegen"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestMain(m *testing.M) { rulegen.RunSeeded(m) }

func drawHistory(t *rapid.T) *usage.History {
	history := usage.NewHistory("gateway.example/snow")
	history.RecordedAt = noon
	history.Cursor = usage.ViolationCursor{From: noon, Hourly: map[usage.ViolationKey]int64{}}
	for range rapid.IntRange(0, 30).Draw(t, "entries") {
		id := rapid.SampledFrom([]string{"1", "2", "quoted \"id\"", ""}).Draw(t, "user")
		user := ratelimit.Principal{ID: id, Name: "José " + id}
		endpoint := rapid.SampledFrom([]string{"GET /a", "PUT /b c"}).Draw(t, "endpoint")
		hour := noon.Add(time.Duration(rapid.IntRange(-400, 20).Draw(t, "quarter hours")) * 15 * time.Minute)
		entry := usage.DailyEntry{
			Hour:       hour.Unix(),
			Requests:   rapid.Int64Min(1).Draw(t, "requests"),
			Violations: rapid.Int64Min(0).Draw(t, "violations"),
		}
		if limit := rapid.Int32Min(-1).Draw(t, "limit"); limit >= 0 {
			entry.Limit, entry.HasLimit = limit, true
		}
		history.Demand.AddEntry(endpoint, user, entry)

		key := usage.ObservationKey{Endpoint: endpoint, UserID: id}
		history.Observed[key] = history.Observed[key].Union(usage.Periods{{From: entry.Hour, To: entry.Hour + 3600}})
		history.Cursor.Hourly[usage.ViolationKey{Endpoint: endpoint, UserID: id, Hour: entry.Hour}] = entry.Violations
		former := history.RuleEndpoints[id].Former
		former = append(former, usage.FormerEndpoint{Endpoint: "GET /c", Until: entry.Hour})
		history.RuleEndpoints[id] = usage.RuleTimeline{Endpoint: endpoint, Former: former, LastSeen: entry.Date()}
		if rapid.Bool().Draw(t, "is excluded") {
			exclusion := usage.Exclusion{User: user, From: entry.Date(), To: entry.Date() + 1}
			history.Exclusions = append(history.Exclusions, exclusion)
		}
	}
	history.Demand.Compact(rapid.IntRange(0, 30).Draw(t, "max entries"), nil)
	return history
}

func TestDecode_EncodedHistory_RoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		history := drawHistory(t)
		text, err := Encode(history)
		if err != nil {
			t.Fatal(err)
		}
		format := rapid.SampledFrom([]string{"%s", " %s\r\n", "%q\n"}).Draw(t, "format")
		decoded, err := Decode(fmt.Sprintf(format, text))
		if err != nil || !reflect.DeepEqual(decoded, history) {
			t.Fatalf("Decode() = %v, %v, expected %v", decoded, err, history)
		}
		if again, _ := Encode(decoded); again != text {
			t.Fatalf("Encode(Decode(text)) = %q, expected %q", again, text)
		}
	})
}

func TestOpen_ModifiedText_FailsOrIsUnchanged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		history := drawHistory(t)
		text, _ := Encode(history)
		i := rapid.IntRange(0, len(text)-1).Draw(t, "index")
		modified := text[:i] + rapid.SampledFrom([]string{"", text[i+1:], "A" + text[i+1:]}).Draw(t, "suffix")
		if _, err := Open(modified); err != nil {
			return
		}
		if decoded, err := Decode(modified); !reflect.DeepEqual(decoded, history) {
			t.Fatalf("Decode(%q) = %v, %v, expected Open to fail", modified, decoded, err)
		}
	})
}

func TestArchiveDecodePeaks_AnyHistory_HasExactPeaksOfSelectedEndpoint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		history := drawHistory(t)
		text, _ := Encode(history)
		archive, _ := Open(text)
		decoded, err := archive.DecodePeaks("GET /a")
		if err != nil || decoded.Demand["PUT /b c"] != nil {
			t.Fatalf("DecodePeaks() = %v, %v, expected only GET /a", decoded, err)
		}
		for id, user := range history.Demand["GET /a"] {
			actual := history.Exclusions.FilterUser(decoded.Demand["GET /a"][id]).Peak()
			if expected := history.Exclusions.FilterUser(user).Peak(); actual != expected {
				t.Fatalf("Peak() = %v, expected %v", actual, expected)
			}
		}
	})
}

// newV1Text returns a history in version 1 whose body is document.
func newV1Text(document string) string {
	var body bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&body, gzip.BestSpeed)
	_, _ = compressor.Write([]byte(document)) // a bytes.Buffer does not fail
	_ = compressor.Close()
	return "servicenow-history/1 host " + base64.StdEncoding.EncodeToString(body.Bytes())
}

// newV2Text returns a history in version 2 with a valid checksum and the given blocks.
func newV2Text(endpointBlocks, metadataBlock []byte) string {
	offset := uint32(len(endpointBlocks))
	body := binary.BigEndian.AppendUint32(append(bytes.Clone(endpointBlocks), metadataBlock...), offset)
	body = binary.BigEndian.AppendUint32(body, computeChecksum("host", body))
	return "servicenow-history/2 host " + base64.StdEncoding.EncodeToString(body)
}

// compress returns a block that contains values followed by data.
func compress(data []byte, values ...int64) []byte {
	w := newBlockWriter()
	for _, value := range values {
		w.writeInt(value)
	}
	w.column = append(w.column, data...)
	return w.endBlock()
}

// validV1Document has peaks of 900 at noon two days before it was recorded, and of 40 at noon on that day.
const validV1Document = `{"instance":"host","recorded_at":1893502800,"user_ids":["1"],"user_names":["ann"],
"endpoints":[{"endpoint":"GET /a","users":[0],"last_seen_ages":[0],"peak_counts":[2],"peak_ages":[176400,3600],
"requests":[900,40]}],"observed":[{"endpoint":"GET /a","periods":[[1893326400,1893506400]]}]}`

func TestDecode_Version1_UpgradesAsCompacted(t *testing.T) {
	history, err := Decode(newV1Text(validV1Document))
	fixture.RequireNoError(t, err)
	first := noon.Add(-2 * usage.Day).Unix()
	expected := usage.UserDemand{
		User:             ratelimit.Principal{ID: "1", Name: "ann"},
		Days:             []usage.DailyEntry{{Hour: first, Requests: 900}, {Hour: noon.Unix(), Requests: 40}},
		FirstSeen:        first,
		LastSeen:         noon.Add(time.Hour).Unix(),
		CompactedThrough: usage.DateOf(noon),
	}
	if actual := history.Demand["GET /a"]["1"]; !reflect.DeepEqual(actual, expected) {
		t.Errorf("demand = %+v, expected %+v", actual, expected)
	}
	fixture.AssertEqual(t, "observed hours", history.MergeObservedHours().Hours(), 50)
	fixture.AssertEqual(t, "recorded at", history.RecordedAt, noon.Add(time.Hour))
}

func TestDecode_InvalidText_ReturnsTypedError(t *testing.T) {
	editV1 := func(old, replacement string) string {
		return newV1Text(strings.Replace(validV1Document, old, replacement, 1))
	}
	for name, c := range map[string]struct {
		text       string
		isExpected func(error) bool
	}{
		"no header":              {"hello", errs.Is[*CorruptError]},
		"version 1, bad body":    {"servicenow-history/1 host AAAA", errs.Is[*CorruptError]},
		"version 1, user index":  {editV1(`"users":[0]`, `"users":[3]`), errs.Is[*CorruptError]},
		"version 1, peak order":  {editV1("176400,3600", "3600,176400"), errs.Is[*CorruptError]},
		"version 1, other host":  {editV1("host", "other"), errs.Is[*CorruptError]},
		"version 1, long string": {editV1("ann", strings.Repeat("a,", 1<<16)), errs.Is[*CorruptError]},
		"version 2, bad body":    {"servicenow-history/2 host AAAA", errs.Is[*CorruptError]},
		"version 2, no metadata": {newV2Text(nil, compress(nil)), errs.Is[*CorruptError]},
		"version 3":              {"servicenow-history/3 host AAAA", errs.Is[*NewerFormatError]},
		"too long":               {strings.Repeat("A", MaxBytes+1), errs.Is[*TooLargeError]},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Decode(c.text); !c.isExpected(err) {
				t.Errorf("Decode() error = %#v, expected another type", err)
			}
		})
	}
}

func TestDecode_DecompressionBomb_FailsBeforeAllocating(t *testing.T) {
	const entryCount, maxAllocatedBytes = 5_000_000, 4 << 20
	for name, text := range map[string]string{
		"version 1, empty endpoints": newV1Text(
			`{"instance":"host","endpoints":[` + strings.Repeat("{},", entryCount) + "{}]}"),
		"version 2, empty endpoints": newV2Text(nil, compress(make([]byte, 4*entryCount), entryCount)),
		"version 2, callers":         newV2Text(nil, compress(nil, 1, 0, entryCount, entryCount, 0)),
		"version 2, entries":         newV2Text(nil, compress(nil, 1, 0, 1, math.MaxInt64, 0)),
		"version 2, users":           newV2Text(nil, compress(nil, 0, entryCount)),
		"version 2, string":          newV2Text(nil, compress(nil, 1, 1<<30)),
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := Decode(text)
			runtime.ReadMemStats(&after)
			if !strings.Contains(fmt.Sprint(err), "more than the limit of 512 MB") {
				t.Errorf("Decode() error = %v, expected the memory limit", err)
			}
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > maxAllocatedBytes {
				t.Errorf("Decode() allocated %d bytes, expected at most %d", allocated, maxAllocatedBytes)
			}
		})
	}
}

// FuzzDecode fuzzes the text, and also the content of each version behind a valid checksum and compression.
func FuzzDecode(f *testing.F) {
	// The second seed is one user with empty metadata, and an endpoint with one entry for that user.
	f.Add([]byte(validV1Document), []byte{0, 2, 2, 4, 0, 18, 2, 10, 0, 0, 0})
	f.Add([]byte{2, 2, '1', 2, 'a', 0, 0, 0, 0, 0, 0}, []byte{0, 2, 2, 4, 0, 18, 2, 10, 0, 0, 0})
	f.Fuzz(func(t *testing.T, content, endpointContent []byte) {
		block := compress(endpointContent)
		for _, text := range []string{
			string(content),
			newV1Text(string(content)),
			newV2Text(nil, compress(content)),
			newV2Text(block, compress(content, 1, 0, 1, 1, int64(len(block)))),
		} {
			history, err := Decode(text)
			if errs.Is[*CorruptError](err) || errs.Is[*NewerFormatError](err) || errs.Is[*TooLargeError](err) {
				continue
			}
			fixture.RequireNoError(t, err)
			encoded, err := Encode(history)
			fixture.RequireNoError(t, err)
			if _, err := Decode(encoded); err != nil {
				t.Errorf("Decode(Encode(history)) error = %v, expected none", err)
			}
		}
	})
}
