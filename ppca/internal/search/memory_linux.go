package search

import (
	"fmt"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// memoryLimit returns how many more bytes the machine, the container and the
// resource limits allow this process.
func memoryLimit() float64 {
	scan := func(path string, numbers ...any) bool {
		text, err := os.ReadFile(path)
		if err == nil {
			_, err = fmt.Sscan(string(text), numbers...)
		}
		return err == nil
	}
	var mapped, resident, file, unused, writable, container float64 // all but the last in pages
	scan("/proc/self/statm", &mapped, &resident, &file, &unused, &unused, &writable)
	page, limit := float64(os.Getpagesize()), math.Inf(1)
	held := (resident - file) * page

	if info := new(unix.Sysinfo_t); unix.Sysinfo(info) == nil {
		limit = (float64(info.Totalram)+float64(info.Totalswap))*float64(info.Unit) - held
	}
	if scan("/sys/fs/cgroup/memory.max", &container) {
		limit = min(limit, container-held)
	}
	for resource, pages := range map[int]float64{unix.RLIMIT_AS: mapped, unix.RLIMIT_DATA: writable} {
		if r := new(unix.Rlimit); unix.Getrlimit(resource, r) == nil {
			limit = min(limit, float64(r.Cur)-pages*page)
		}
	}
	return limit
}
