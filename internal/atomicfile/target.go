package atomicfile

import (
	"os"
	"path/filepath"
	"regexp"
)

// Target returns the name that path leads to, which need not exist, and whether
// [Create] would put a new file there rather than write to what is there.
func Target(path string) (target string, replaced bool) {
	target = followLinks(path)
	info, err := os.Stat(path)
	return target, path != "" && !descriptorName.MatchString(target) && (err != nil || info.Mode().IsRegular())
}

// descriptorName matches the name of an open descriptor, with its process (on
// Linux) and its number.
var descriptorName = regexp.MustCompile(`^(?:/dev|/proc/(\d+)(?:/task/\d+)?)/fd/(\d+)$`)

// followLinks resolves path as the system would, up to a descriptor or to the
// first part that does not exist. It never tidies a name before resolving it,
// since link/.. is the parent of the link's target.
func followLinks(path string) string {
	const mostLinks = 255 // above any system's limit, so that opening the path reports a loop
	for range mostLinks {
		dir, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(dir + ".")
		if err != nil || name == "" {
			break
		}
		path = filepath.Join(dir, name)
		next, err := os.Readlink(path)
		if err != nil || descriptorName.MatchString(path) {
			break
		}
		if path = next; !filepath.IsAbs(next) {
			path = dir + string(filepath.Separator) + next
		}
	}
	return path
}
