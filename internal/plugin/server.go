package plugin

import (
	"context"
	"iter"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
)

// frameworkServer combines the protocol interfaces that the provider implements.
type frameworkServer interface {
	tfprotov6.ProviderServer
	tfprotov6.ListResourceServer
	tfprotov6.ActionServer
}

// server forwards each RPC to the framework. An RPC for a block or an expression receives a context that is canceled on
// interrupt and released when the RPC completes.
type server struct {
	frameworkServer
	interruptCtx context.Context
}

func newServer(interruptCtx context.Context, implementation provider.Provider) *server {
	//nolint:forcetypeassert // the framework implements every interface
	framework := providerserver.NewProtocol6(implementation)().(frameworkServer)
	return &server{frameworkServer: framework, interruptCtx: interruptCtx}
}

func forwardCall[Request, Response any](
	ctx context.Context, s *server, req Request, call func(context.Context, Request) (Response, error),
) (Response, error) {
	ctx, release := newCallContext(ctx, s.interruptCtx)
	defer release()
	return call(ctx, req)
}

// releaseAfter returns a sequence that yields stream and then calls release, because a streaming RPC runs until its
// response is consumed.
func releaseAfter[Item any](stream iter.Seq[Item], release func()) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		defer release()
		stream(yield)
	}
}

func (s *server) ListResource(
	ctx context.Context, req *tfprotov6.ListResourceRequest,
) (*tfprotov6.ListResourceServerStream, error) {
	ctx, release := newCallContext(ctx, s.interruptCtx)
	stream, err := s.frameworkServer.ListResource(ctx, req)
	if err != nil {
		release()
		return nil, err
	}
	stream.Results = releaseAfter(stream.Results, release)
	return stream, nil
}

func (s *server) InvokeAction(
	ctx context.Context, req *tfprotov6.InvokeActionRequest,
) (*tfprotov6.InvokeActionServerStream, error) {
	ctx, release := newCallContext(ctx, s.interruptCtx)
	stream, err := s.frameworkServer.InvokeAction(ctx, req)
	if err != nil {
		release()
		return nil, err
	}
	stream.Events = releaseAfter(stream.Events, release)
	return stream, nil
}

func (s *server) ValidateResourceConfig(
	ctx context.Context, req *tfprotov6.ValidateResourceConfigRequest,
) (*tfprotov6.ValidateResourceConfigResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.ValidateResourceConfig)
}

func (s *server) UpgradeResourceState(
	ctx context.Context, req *tfprotov6.UpgradeResourceStateRequest,
) (*tfprotov6.UpgradeResourceStateResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.UpgradeResourceState)
}

func (s *server) UpgradeResourceIdentity(
	ctx context.Context, req *tfprotov6.UpgradeResourceIdentityRequest,
) (*tfprotov6.UpgradeResourceIdentityResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.UpgradeResourceIdentity)
}

func (s *server) ReadResource(
	ctx context.Context, req *tfprotov6.ReadResourceRequest,
) (*tfprotov6.ReadResourceResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.ReadResource)
}

func (s *server) PlanResourceChange(
	ctx context.Context, req *tfprotov6.PlanResourceChangeRequest,
) (*tfprotov6.PlanResourceChangeResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.PlanResourceChange)
}

func (s *server) ApplyResourceChange(
	ctx context.Context, req *tfprotov6.ApplyResourceChangeRequest,
) (*tfprotov6.ApplyResourceChangeResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.ApplyResourceChange)
}

func (s *server) ImportResourceState(
	ctx context.Context, req *tfprotov6.ImportResourceStateRequest,
) (*tfprotov6.ImportResourceStateResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.ImportResourceState)
}

func (s *server) MoveResourceState(
	ctx context.Context, req *tfprotov6.MoveResourceStateRequest,
) (*tfprotov6.MoveResourceStateResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.MoveResourceState)
}

func (s *server) GenerateResourceConfig(
	ctx context.Context, req *tfprotov6.GenerateResourceConfigRequest,
) (*tfprotov6.GenerateResourceConfigResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.GenerateResourceConfig)
}

func (s *server) ValidateDataResourceConfig(
	ctx context.Context, req *tfprotov6.ValidateDataResourceConfigRequest,
) (*tfprotov6.ValidateDataResourceConfigResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.ValidateDataResourceConfig)
}

func (s *server) ReadDataSource(
	ctx context.Context, req *tfprotov6.ReadDataSourceRequest,
) (*tfprotov6.ReadDataSourceResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.ReadDataSource)
}

func (s *server) CallFunction(
	ctx context.Context, req *tfprotov6.CallFunctionRequest,
) (*tfprotov6.CallFunctionResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.CallFunction)
}

func (s *server) ValidateListResourceConfig(
	ctx context.Context, req *tfprotov6.ValidateListResourceConfigRequest,
) (*tfprotov6.ValidateListResourceConfigResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.ValidateListResourceConfig)
}

func (s *server) ValidateActionConfig(
	ctx context.Context, req *tfprotov6.ValidateActionConfigRequest,
) (*tfprotov6.ValidateActionConfigResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.ValidateActionConfig)
}

func (s *server) PlanAction(
	ctx context.Context, req *tfprotov6.PlanActionRequest,
) (*tfprotov6.PlanActionResponse, error) {
	return forwardCall(ctx, s, req, s.frameworkServer.PlanAction)
}
