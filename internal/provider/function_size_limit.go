package provider

import (
	"context"
	"fmt"
	"math/big"

	"github.com/hashicorp/terraform-plugin-framework/function"

	"github.com/nowlimits/terraform-provider-servicenow/internal/ratelimit/usage"
)

type sizeLimitFunction struct{}

func (sizeLimitFunction) Metadata(_ context.Context, _ function.MetadataRequest, resp *function.MetadataResponse) {
	resp.Name = "size_limit"
}

func (sizeLimitFunction) Definition(
	_ context.Context,
	_ function.DefinitionRequest,
	resp *function.DefinitionResponse,
) {
	resp.Definition = function.Definition{
		Summary: "Sizes a limit for a polling integration",
		MarkdownDescription: "Returns a limit for one endpoint, in requests per hour: an hour's polls by each " +
			"poller, a start-up probe for each, and the pages of one backfill, plus headroom, rounded up.",
		Parameters: []function.Parameter{
			function.NumberParameter{
				Name:                "pollers",
				MarkdownDescription: "How many processes poll this endpoint as the same user.",
			},
			function.StringParameter{
				Name:                "poll_interval",
				MarkdownDescription: "The time between one poller's requests, as a duration such as `5s`.",
			},
			function.NumberParameter{
				Name:                "backfill_rows",
				MarkdownDescription: "The rows that a backfill reads within one hour, or 0.",
			},
			function.NumberParameter{Name: "page_size", MarkdownDescription: "The rows in one backfill request."},
			function.NumberParameter{
				Name: "headroom",
				MarkdownDescription: fmt.Sprintf(
					"The fraction to add, from 0 to %d, such as `0.2` for 20%%.",
					usage.MaxHeadroom,
				),
			},
		},
		Return: function.Int64Return{},
	}
}

func (sizeLimitFunction) Run(ctx context.Context, req function.RunRequest, resp *function.RunResponse) {
	var (
		pollers, backfillRows, pageSize, headroom *big.Float
		interval                                  string
	)
	resp.Error = req.Arguments.Get(ctx, &pollers, &interval, &backfillRows, &pageSize, &headroom)
	if resp.Error != nil {
		return
	}
	reject := func(position int64, err error) {
		if err != nil {
			resp.Error = function.ConcatFuncErrors(
				resp.Error,
				function.NewArgumentFuncError(position, truncateValues(err.Error())),
			)
		}
	}
	parseInteger := func(position int64, number *big.Float) int64 {
		value, err := integerRange{0, maxSafeInteger}.parse(number)
		reject(position, err)
		return value
	}
	pollInterval, err := usage.ParseDuration(interval)
	reject(1, err)
	workload := usage.Workload{
		Pollers:      parseInteger(0, pollers),
		PollInterval: pollInterval,
		BackfillRows: parseInteger(2, backfillRows),
		PageSize:     parseInteger(3, pageSize),
	}
	if resp.Error != nil {
		return
	}
	limit, err := workload.ComputeLimit(toFloat64(headroom))
	if err != nil {
		resp.Error = function.NewFuncError(err.Error())
		return
	}
	resp.Error = resp.Result.Set(ctx, limit)
}
