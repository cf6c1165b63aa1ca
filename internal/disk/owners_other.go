//go:build !unix

package disk

import (
	"io/fs"
	"os"
)

// Here a file takes its access from its folder.

func groupOf(fs.FileInfo) int { return 0 }

func adoptOwners(*os.File, fs.FileInfo) bool { return true }
