// Package revision builds the benchmarks of a git revision and of the working
// tree. It writes nothing to either the tree or the repository.
package revision

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Repo is a git working tree, seen from the current directory.
type Repo struct {
	root   string
	prefix string // the current directory, from the root
}

// Open returns the repository that holds the current directory.
func Open(ctx context.Context) (Repo, error) {
	out, err := Repo{}.git(ctx, nil, "rev-parse", "--show-toplevel", "--show-prefix")
	root, prefix, _ := strings.Cut(out, "\n")
	return Repo{filepath.FromSlash(root), filepath.FromSlash(prefix)}, err
}

// output runs a program in dir, and returns what it prints without the last newline.
func output(ctx context.Context, dir string, env []string, name string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", name, args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

func (r Repo) git(ctx context.Context, env []string, args ...string) (string, error) {
	return output(ctx, r.root, append(env, "GIT_OPTIONAL_LOCKS=0"), "git", args...)
}

// Resolve returns the hash of the commit that ref names.
func (r Repo) Resolve(ctx context.Context, ref string) (string, error) {
	commit, err := r.git(ctx, nil, "rev-parse", "--quiet", "--verify", "--end-of-options", ref+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("%q is not a commit of this clone; a shallow clone may need git fetch --deepen", ref)
	}
	return commit, nil
}

// Head returns the hash of HEAD, and whether the working tree's source code differs from it.
func (r Repo) Head(ctx context.Context) (commit string, dirty bool, err error) {
	if commit, err = r.Resolve(ctx, "HEAD"); err != nil {
		return "", false, err
	}
	changes, err := r.git(ctx, nil, "status", "--porcelain", "--untracked-files=all", "--", "*.go", "*.[chsS]", "*.cc", "*.cpp", "*go.mod", "*go.work")
	return commit, changes != "", err
}

// IsAncestor reports whether commit is HEAD or comes before it.
func (r Repo) IsAncestor(ctx context.Context, commit string) bool {
	_, err := r.git(ctx, nil, "merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD")
	return err == nil
}

// Short abbreviates a hash to twelve digits, as Go's pseudo-versions do.
func Short(commit string) string { return commit[:12] }

// export writes the files of a commit to dir, with those of the submodules that
// are checked out. It goes through an index of its own: git archive would leave
// out what is marked export-ignore, and git worktree would write to the repository.
func (r Repo) export(ctx context.Context, commit, dir, scratch string) error {
	private, err := os.MkdirTemp(scratch, "index")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	env := []string{"GIT_INDEX_FILE=" + filepath.Join(private, "index"), "GIT_WORK_TREE=" + dir}
	if _, err := r.git(ctx, env, "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false", "-c", "core.fsmonitor=false",
		"read-tree", "--reset", "-u", "--no-recurse-submodules", commit); err != nil {
		return err
	}
	entries, err := r.git(ctx, nil, "ls-tree", "-r", "-z", commit)
	for entry := range strings.SplitSeq(entries, "\x00") {
		if link, ok := strings.CutPrefix(entry, "160000 commit "); ok && err == nil {
			pinned, path, _ := strings.Cut(link, "\t")
			sub := Repo{root: filepath.Join(r.root, path)}
			if _, absent := os.Stat(filepath.Join(sub.root, ".git")); absent == nil {
				err = sub.export(ctx, pinned, filepath.Join(dir, path), scratch)
			}
		}
	}
	return err
}

// checkout puts a commit under scratch and returns its root. It has the
// surroundings that it would have in the working tree's place: links stand for
// the files that git ignores and for everything outside the repository, such as
// a go.work or the target of "replace => ../lib".
func (r Repo) checkout(ctx context.Context, commit, scratch string) (string, error) {
	mirror := func(path string) string {
		return filepath.Join(scratch, "tree", strings.TrimPrefix(path, filepath.VolumeName(path)))
	}
	if err := r.export(ctx, commit, mirror(r.root), scratch); err != nil {
		return "", err
	}
	// A link fails where the commit has its own file, as it should, and where the
	// system allows none, which matters only if the build then says so.
	link := func(path string) { _ = os.Symlink(path, mirror(path)) }
	ignored, err := r.git(ctx, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for path := range strings.SplitSeq(ignored, "\x00") {
		link(filepath.Join(r.root, path))
	}
	for dir := r.root; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			link(filepath.Join(dir, entry.Name()))
		}
	}
	return mirror(r.root), err
}
