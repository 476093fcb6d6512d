package table

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// shardName matches a table's file, or the part-00000 and 000000_0 of Hadoop and Hive.
	shardName = regexp.MustCompile(`(?i)(?:\.(csv|tsv|tab|txt|dat|npy|npz|mtx|parquet|parq|pq|xlsx)|^(?:part|\d)[^.]*)(?:\.(?:gz|zst|bz2))?$`)

	// aside matches what is in a folder of shards without being one.
	aside = regexp.MustCompile(`(?i)^(?:[._]|~\$|readme|licen[cs]e)`)

	digits = regexp.MustCompile(`\d+`)
)

// Shards returns paths, with each folder replaced by the tables in and below it.
// They come in the order of their names, in which numbers count by value.
func Shards(paths []string) (files []string, err error) {
	for _, path := range paths {
		if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
			files = append(files, path)
			continue
		}
		shards, err := shardsIn(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		files = append(files, shards...)
	}
	return files, nil
}

func shardsIn(folder string) ([]string, error) {
	kinds, keys := map[string]bool{}, map[string]string{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, e fs.DirEntry, err error) error {
		switch m := shardName.FindStringSubmatch(filepath.Base(path)); {
		case err != nil || path == ".":
			return err
		case e.IsDir() && e.Name() == "_delta_log":
			return fmt.Errorf("this is a Delta table, whose folder also holds deleted rows; %s", saveAsTable)
		case aside.MatchString(e.Name()) && e.IsDir():
			return fs.SkipDir
		case m != nil && !e.IsDir() && !aside.MatchString(e.Name()):
			kinds["."+strings.ToLower(m[1])] = true
			keys[filepath.Join(folder, path)] = digits.ReplaceAllStringFunc(path, func(n string) string { return fmt.Sprintf("%020s", n) })
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(kinds) == 0:
		return nil, fmt.Errorf("the folder holds no table: %w", ErrNoRows)
	case len(kinds) > 1:
		return nil, fmt.Errorf("the folder holds tables of several kinds, %s; name the files to read", List(slices.Sorted(maps.Keys(kinds))))
	}
	return slices.SortedFunc(maps.Keys(keys), func(a, b string) int { return cmp.Or(cmp.Compare(keys[a], keys[b]), cmp.Compare(a, b)) }), nil
}
