package recipes

import (
	"io/fs"

	"github.com/stdwebhook/stdwebhook"
)

// ReloadSecrets reads a file of secrets, newest first. On an error the old keys stay.
func ReloadSecrets(verifier *stdwebhook.Verifier, dir fs.FS) error {
	text, err := fs.ReadFile(dir, "webhook-secrets")
	if err != nil {
		return err
	}
	keys, err := stdwebhook.ParseKeyring(string(text))
	if err != nil {
		return err
	}
	return verifier.SetKeys(keys)
}
