package plugin

import (
	"context"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
)

type loggerKey struct{}

// fakeFramework retains the context of each call, as the framework does.
type fakeFramework struct {
	frameworkServer
	retainedCtx context.Context
}

func (r *fakeFramework) ReadResource(
	ctx context.Context, _ *tfprotov6.ReadResourceRequest,
) (*tfprotov6.ReadResourceResponse, error) {
	r.retainedCtx = ctx
	return nil, ctx.Err()
}

func (r *fakeFramework) InvokeAction(
	ctx context.Context, _ *tfprotov6.InvokeActionRequest,
) (*tfprotov6.InvokeActionServerStream, error) {
	r.retainedCtx = ctx
	events := func(yield func(tfprotov6.InvokeActionEvent) bool) { yield(tfprotov6.InvokeActionEvent{}) }
	return &tfprotov6.InvokeActionServerStream{Events: events}, nil
}

func (r *fakeFramework) ListResource(
	ctx context.Context, _ *tfprotov6.ListResourceRequest,
) (*tfprotov6.ListResourceServerStream, error) {
	r.retainedCtx = ctx
	results := func(yield func(tfprotov6.ListResourceResult) bool) { yield(tfprotov6.ListResourceResult{}) }
	return &tfprotov6.ListResourceServerStream{Results: results}, nil
}

func (r *fakeFramework) hasLogger() bool { return r.retainedCtx.Value(loggerKey{}) != nil }

func TestServer_CompletedCall_ReleasesContext(t *testing.T) {
	framework := &fakeFramework{}
	s := &server{frameworkServer: framework, interruptCtx: t.Context()}
	_, err := s.ReadResource(context.WithValue(t.Context(), loggerKey{}, "logger"), nil)
	if err != nil || framework.hasLogger() || framework.retainedCtx.Err() == nil {
		t.Errorf("ReadResource() = %v with context %v, expected nil and a released context", err, framework.retainedCtx)
	}
}

func TestServer_StreamingCall_ReleasesContextAfterConsumption(t *testing.T) {
	framework := &fakeFramework{}
	s := &server{frameworkServer: framework, interruptCtx: t.Context()}
	ctx := context.WithValue(t.Context(), loggerKey{}, "logger")
	assertRetained := func(phase string, expected bool) {
		if framework.hasLogger() != expected {
			t.Errorf("hasLogger() %s = %t, expected %t", phase, !expected, expected)
		}
	}

	action, _ := s.InvokeAction(ctx, nil)
	for range action.Events {
		assertRetained("during an action", true)
	}
	assertRetained("after an action", false)

	list, _ := s.ListResource(ctx, nil)
	for range list.Results {
		assertRetained("during a list", true)
	}
	assertRetained("after a list", false)
}

func TestServer_Interrupt_CancelsActiveAndLaterCalls(t *testing.T) {
	interruptCtx, interrupt := context.WithCancel(t.Context())
	framework := &fakeFramework{}
	s := &server{frameworkServer: framework, interruptCtx: interruptCtx}
	_, _ = s.InvokeAction(t.Context(), nil)

	interrupt()
	<-framework.retainedCtx.Done()
	if _, err := s.ReadResource(t.Context(), nil); err == nil {
		t.Error("ReadResource() after the interrupt = nil, expected an error")
	}
}
