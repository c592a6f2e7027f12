// Package e2e tests the built provider under a Terraform CLI, against the simulator. It covers what in-process
// tests cannot: how Terraform starts and stops provider processes, and divides work between them.
package e2e
