package steps

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/autoscaling"
	"github.com/berth/berth/internal/cluster/nearmiss"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// Selection is the objects that a step is about, named as for kubectl.
type Selection struct {
	// Keys has one entry without a name if the objects are chosen by selector or all.
	Keys     []kube.Key
	Selector string
	all      bool
}

func (s *Selection) addFlags(flags *pflag.FlagSet, all bool) {
	flags.StringVarP(&s.Selector, "selector", "l", "", "the objects with these labels, as in `key=value`")
	if all {
		flags.BoolVar(&s.all, "all", false, "all objects of the type")
	}
}

// parse reads "TYPE NAME...", "TYPE/NAME..." or "TYPE".
func (s *Selection) parse(args []string, scope Scope) (err error) {
	if len(args) == 0 {
		return errors.New("one or more resources must be specified as <resource> <name> or <resource>/<name>")
	}
	kinds := slices.Concat(scope.CustomKinds, autoscaling.Kinds)
	if kind, _, _ := strings.Cut(args[0], "/"); kube.KindNamed(kind, kinds...) == "" {
		return fmt.Errorf("a plan knows no resource type %q. Name an object as for kubectl, as in deployment/api -n shop, and give a custom resource with -f", kind)
	}
	if s.Keys, err = workload.ParseKeys(args, scope.Namespace, kinds...); err != nil {
		return err
	}
	if _, err := labels.Parse(s.Selector); err != nil {
		return fmt.Errorf("invalid selector %q: %w", s.Selector, err)
	}
	switch named := s.Keys[0].Name != ""; {
	case s.all && s.Selector != "":
		return errors.New("setting 'all' parameter with a non empty selector is prohibited")
	case named && (s.all || s.Selector != ""):
		return errors.New("name cannot be provided when a selector is specified")
	case !named && !s.all && s.Selector == "":
		return errors.New("at least one resource name must be specified since 'all' parameter is not set")
	}
	return nil
}

// parseNodes is parse for the steps that take "nodes" and nothing else.
func (s *Selection) parseNodes(args []string) error {
	if err := s.parse(args, Scope{}); err != nil {
		return err
	}
	if at := slices.IndexFunc(s.Keys, func(ref kube.Key) bool { return ref.Kind != kube.Node }); at >= 0 {
		return fmt.Errorf("invalid resource type %s, only node types are supported", s.Keys[at].Type())
	}
	return nil
}

// parseNodeNames is parseNodes for cordon and drain, where the type goes without saying.
func (s *Selection) parseNodeNames(args []string) error {
	switch {
	case len(args) == 0 && s.Selector == "":
		return errors.New("name a node, or choose some with -l")
	case len(args) > 0 && s.Selector != "":
		return errors.New("cannot specify both a node name and a --selector option")
	case len(args) > 0 && strings.Contains(args[0], "/"):
		return s.parseNodes(args)
	}
	return s.parseNodes(append([]string{"nodes"}, args...))
}

// objects returns what is selected. Unlike for kubectl, nothing is an error: a plan would call it harmless.
func (s *Selection) objects(r store.Reader) (objects []kube.Object, err error) {
	if ref := s.Keys[0]; ref.Name == "" {
		selector, _ := labels.Parse(s.Selector) // checked by parse
		for obj := range r.List(ref.Kind, ref.Namespace) {
			if selector.Matches(labels.Set(obj.GetLabels())) {
				objects = append(objects, obj)
			}
		}
		if len(objects) == 0 {
			return nil, s.noneFound(ref)
		}
		return objects, nil
	}
	seen := map[kube.Key]bool{}
	for _, ref := range s.Keys {
		obj, err := LookUp(r, ref)
		if err != nil {
			return nil, err
		}
		if !seen[ref] {
			seen[ref], objects = true, append(objects, obj)
		}
	}
	return objects, nil
}

func (s *Selection) noneFound(ref kube.Key) error {
	message := "no " + ref.Kind.Resource() + " found"
	if s.Selector != "" {
		message += " with -l " + s.Selector
	}
	if ref.Namespace != "" {
		message += " in namespace " + ref.Namespace
	}
	return &nothingSelected{message}
}

type nothingSelected struct{ message string }

func (e *nothingSelected) Error() string { return e.message }

// LookUp returns the object that a user has named, or an error with a guess at what was meant.
func LookUp(r store.Reader, ref kube.Key) (kube.Object, error) {
	if obj := r.Get(ref); obj != nil {
		return obj, nil
	}
	err := apierrors.NewNotFound(schema.GroupResource{Group: ref.Kind.GroupKind().Group, Resource: ref.Kind.Resource()}, ref.Name)
	for obj := range r.List(ref.Kind, "") {
		if obj.GetName() == ref.Name {
			return nil, fmt.Errorf("%w in namespace %s; try -n %s", err, ref.Namespace, obj.GetNamespace())
		}
	}
	for obj := range r.List(ref.Kind, ref.Namespace) {
		if nearmiss.Word(obj.GetName(), ref.Name) {
			return nil, fmt.Errorf("%w; did you mean %q?", err, obj.GetName())
		}
	}
	return nil, err
}

// Nodes returns the nodes that are selected.
func (s *Selection) Nodes(r store.Reader) ([]*corev1.Node, error) {
	objects, err := s.objects(r)
	return store.Only[*corev1.Node](slices.Values(objects)), err
}

// NodeArgs names the selected nodes for cordon and drain, which have no --all.
func (s *Selection) NodeArgs() (args []string) {
	if s.Selector != "" {
		return []string{"-l", s.Selector}
	}
	for _, ref := range s.Keys {
		args = append(args, ref.Name)
	}
	if s.all {
		return []string{"-l", corev1.LabelHostname}
	}
	return args
}
