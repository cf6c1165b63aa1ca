//go:build unix

package disk

import (
	"io/fs"
	"os"
	"syscall"
)

func groupOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Gid) }

// adoptOwners gives a file the owner and the group of another as far as it may, and
// reports whether it now has that group.
func adoptOwners(file *os.File, like fs.FileInfo) bool {
	owner := int(like.Sys().(*syscall.Stat_t).Uid)
	return file.Chown(owner, groupOf(like)) == nil || file.Chown(-1, groupOf(like)) == nil
}
