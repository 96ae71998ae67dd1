package plan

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

	"github.com/berth/berth/internal/base/nearmiss"
	"github.com/berth/berth/internal/cluster/inventory"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/cluster/workload"
)

// selection is the objects that a step is about, named as for kubectl.
type selection struct {
	// refs has one entry without a name if the objects are chosen by selector or all.
	refs     []workload.Ref
	selector string
	all      bool
}

func (s *selection) addFlags(flags *pflag.FlagSet, all bool) {
	flags.StringVarP(&s.selector, "selector", "l", "", "the objects with these labels, as in `key=value`")
	if all {
		flags.BoolVar(&s.all, "all", false, "all objects of the type")
	}
}

// parse reads "TYPE NAME...", "TYPE/NAME..." or "TYPE".
func (s *selection) parse(args []string, namespace string) (err error) {
	if len(args) == 0 {
		return errors.New("one or more resources must be specified as <resource> <name> or <resource>/<name>")
	}
	if kind, _, _ := strings.Cut(args[0], "/"); inventory.KindNamed(kind) == nil {
		return fmt.Errorf("the server doesn't have a resource type %q", kind)
	}
	if s.refs, err = workload.ParseRefs(args, namespace); err != nil {
		return err
	}
	if _, err := labels.Parse(s.selector); err != nil {
		return fmt.Errorf("invalid selector %q: %w", s.selector, err)
	}
	switch named := s.refs[0].Name != ""; {
	case s.all && s.selector != "":
		return errors.New("setting 'all' parameter with a non empty selector is prohibited")
	case named && (s.all || s.selector != ""):
		return errors.New("name cannot be provided when a selector is specified")
	case !named && !s.all && s.selector == "":
		return errors.New("at least one resource name must be specified since 'all' parameter is not set")
	}
	return nil
}

// parseNodes is parse for the steps that take "nodes" and nothing else.
func (s *selection) parseNodes(args []string) error {
	if err := s.parse(args, ""); err != nil {
		return err
	}
	if at := slices.IndexFunc(s.refs, func(ref workload.Ref) bool { return ref.Kind != string(store.Node) }); at >= 0 {
		return fmt.Errorf("invalid resource type %s, only node types are supported", strings.ToLower(s.refs[at].Kind))
	}
	return nil
}

// parseNodeNames is parseNodes for cordon and drain, where the type goes without saying.
func (s *selection) parseNodeNames(args []string) error {
	switch {
	case len(args) == 0 && s.selector == "":
		return errors.New("name a node, or choose some with -l")
	case len(args) > 0 && s.selector != "":
		return errors.New("cannot specify both a node name and a --selector option")
	case len(args) > 0 && strings.Contains(args[0], "/"):
		return s.parseNodes(args)
	}
	return s.parseNodes(append([]string{"nodes"}, args...))
}

func keyOf(ref workload.Ref) store.Key {
	return store.Key{Kind: store.KindFor(inventory.KindNamed(ref.Kind)), Namespace: ref.Namespace, Name: ref.Name}
}

// objects returns what is selected. Unlike for kubectl, nothing is an error: a plan would call it harmless.
func (s *selection) objects(r *run) (objects []store.Object, err error) {
	if ref := s.refs[0]; ref.Name == "" {
		selector, _ := labels.Parse(s.selector) // checked by parse
		for obj := range r.List(keyOf(ref).Kind, ref.Namespace) {
			if selector.Matches(labels.Set(obj.GetLabels())) {
				objects = append(objects, obj)
			}
		}
		if len(objects) == 0 {
			return nil, s.noneFound(ref)
		}
		return objects, nil
	}
	for _, ref := range s.refs {
		obj, err := r.lookUp(ref)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(objects, obj) {
			objects = append(objects, obj)
		}
	}
	return objects, nil
}

func (s *selection) noneFound(ref workload.Ref) error {
	message := "no " + inventory.KindNamed(ref.Kind).Resource + " found"
	if s.selector != "" {
		message += " with -l " + s.selector
	}
	if ref.Namespace != "" {
		message += " in namespace " + ref.Namespace
	}
	return &nothingSelected{message}
}

type nothingSelected struct{ message string }

func (e *nothingSelected) Error() string { return e.message }

func (r *run) lookUp(ref workload.Ref) (store.Object, error) {
	key := keyOf(ref)
	if obj := r.Get(key); obj != nil {
		return obj, nil
	}
	kind := inventory.KindNamed(ref.Kind)
	err := apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Resource}, ref.Name)
	for obj := range r.List(key.Kind, "") {
		if obj.GetName() == ref.Name {
			return nil, fmt.Errorf("%w in namespace %s; try -n %s", err, ref.Namespace, obj.GetNamespace())
		}
	}
	for obj := range r.List(key.Kind, ref.Namespace) {
		if nearmiss.Word(obj.GetName(), ref.Name) {
			return nil, fmt.Errorf("%w; did you mean %q?", err, obj.GetName())
		}
	}
	return nil, err
}

func (s *selection) nodes(r *run) ([]*corev1.Node, error) {
	objects, err := s.objects(r)
	return store.Only[*corev1.Node](slices.Values(objects)), err
}

// current returns a node as it is now, for a step that has made others react since it chose the node.
func (r *run) current(node *corev1.Node) *corev1.Node { return r.Engine().Node(node.Name) }
