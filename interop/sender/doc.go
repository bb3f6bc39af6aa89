// Package sender holds the recipes for the outbox in docs/credentials.md, docs/outbox.md and
// docs/outbox-operations.md. Change a recipe here and there together.
package sender
