package provider

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
)

// dataSource implements datasource.DataSource for the model type M.
type dataSource[M any] struct {
	connectionHolder
	typeSuffix string
	subject    string // completes the error summary "Unable to read ..."
	schema     schema.Schema
	// read sets the computed attributes of model from its arguments.
	read func(ctx context.Context, c *connection, model *M, diags *diag.Diagnostics) error
}

func (d *dataSource[M]) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + d.typeSuffix
}

func (d *dataSource[M]) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	resp.Schema = d.schema
}

func (d *dataSource[M]) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	d.setConnection(req.ProviderData)
}

func (d *dataSource[M]) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var model M
	resp.Diagnostics.Append(req.Config.Get(ctx, &model)...)
	read := func(ctx context.Context) error { return d.read(ctx, d.connection, &model, &resp.Diagnostics) }
	if d.runOperation(ctx, &resp.Diagnostics, "Unable to read "+d.subject, read) {
		resp.Diagnostics.Append(resp.State.Set(ctx, model)...)
	}
}

type dataSourceAttributes = map[string]schema.Attribute

// newComputedString returns a computed string attribute with description.
func newComputedString(description string) schema.Attribute {
	return schema.StringAttribute{Computed: true, MarkdownDescription: description}
}

// newComputedInt64 returns a computed integer attribute with description.
func newComputedInt64(description string) schema.Attribute {
	return schema.Int64Attribute{Computed: true, MarkdownDescription: description}
}

// newComputedList returns a computed list attribute whose elements have elementAttributes.
func newComputedList(description string, elementAttributes dataSourceAttributes) schema.Attribute {
	return schema.ListNestedAttribute{
		Computed:            true,
		MarkdownDescription: description,
		NestedObject:        schema.NestedAttributeObject{Attributes: elementAttributes},
	}
}

// newLimitAttribute returns an optional attribute for the maximum length of a result list, from 0 to maxValue.
func newLimitAttribute(description string, defaultValue, maxValue int64) schema.Attribute {
	return schema.NumberAttribute{
		Optional:            true,
		Computed:            true,
		Validators:          newIntegerValidators(0, maxValue),
		MarkdownDescription: fmt.Sprintf("%s From 0 to %d; defaults to `%d`.", description, maxValue, defaultValue),
	}
}
