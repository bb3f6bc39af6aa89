// Package stores tests receive.MemoryStore and redisstore against one contract,
// and receivers against a real Redis. It holds only tests.
package stores
