package traffic

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/nowlimits/terraform-provider-servicenow/internal/lookup"
	"github.com/nowlimits/terraform-provider-servicenow/internal/servicenow"
)

// zoneOffsetCache caches the offset to add to a time in a query on one table. It is measured with a sample row.
type zoneOffsetCache struct {
	sampleRow atomic.Pointer[servicenow.Record]
	value     *lookup.Value[time.Duration]
}

func newZoneOffsetCache(source *lookup.Source, table servicenow.Table, column string) *zoneOffsetCache {
	z := &zoneOffsetCache{}
	z.value = lookup.NewValue(source, func(ctx context.Context) (time.Duration, error) {
		return source.Client().DetectZoneOffset(ctx, table, column, *z.sampleRow.Load())
	})
	return z
}

// getOffset returns the cached offset, or measures it with sampleRow. It does not reuse an error, because the previous
// sample row may have been deleted.
func (z *zoneOffsetCache) getOffset(ctx context.Context, sampleRow servicenow.Record) (time.Duration, error) {
	z.sampleRow.Store(&sampleRow)
	z.value.InvalidateError()
	return z.value.Get(ctx)
}
