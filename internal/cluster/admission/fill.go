package admission

import "maps"

func orElse[T comparable](field *T, value T) {
	var unset T
	if *field == unset {
		*field = value
	}
}

func orPointTo[T any](field **T, value T) {
	if *field == nil {
		*field = new(value)
	}
}

func orCopy(field *map[string]string, value map[string]string) {
	if len(*field) == 0 {
		*field = maps.Clone(value)
	}
}

func put[M ~map[K]V, K comparable, V any](field *M, key K, value V) {
	if *field == nil {
		*field = M{}
	}
	(*field)[key] = value
}

// withMissing returns own plus the entries of extra whose keys it lacks. It changes neither.
func withMissing[M ~map[K]V, K comparable, V any](own, extra M) M {
	for key := range extra {
		if _, ok := own[key]; !ok {
			merged := maps.Clone(extra)
			maps.Copy(merged, own)
			return merged
		}
	}
	return own
}
