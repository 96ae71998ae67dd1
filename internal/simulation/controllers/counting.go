package controllers

import (
	"strings"

	"github.com/berth/berth/internal/base/kube"
)

func count[T any](items []T, counts func(T) bool) (n int32) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

func oneIf(condition bool) int32 {
	if condition {
		return 1
	}
	return 0
}

func byName[T kube.Object](a, b T) int { return strings.Compare(a.GetName(), b.GetName()) }

func byAge[T kube.Object](a, b T) int {
	if order := a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time); order != 0 {
		return order
	}
	return byName(a, b)
}
