// Package recipes holds the code that the manual's pages on receiving show or link to, so that tests can run it
// against the real frameworks. Change a recipe here and there together.
package recipes
