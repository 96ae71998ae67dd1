package source

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// explain words the error that ended a reading.
func explain(err error, config *rest.Config) error {
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the cluster at %s does not accept your credentials: log in again, and try kubectl get nodes", config.Host)
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err // which request met the fault is of no interest
	}
	if timedOut(err) && config.Timeout > 0 {
		err = fmt.Errorf("no reply within %v; --request-timeout allows longer", config.Timeout)
	}
	return fmt.Errorf("cannot read the cluster at %s: %w", config.Host, err)
}

func timedOut(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout()
}

// timedTransport limits the wait for each reply. It lies beneath the login, which may wait for a person.
type timedTransport struct{ client http.Client }

func (t *timedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.client.Do(request)
	return response, errors.Unwrap(err) // the client above adds the URL again
}

func newRESTClient(config *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme, nodev1.AddToScheme,
		policyv1.AddToScheme, schedulingv1.AddToScheme, storagev1.AddToScheme, resourcev1.AddToScheme)
	if err := groups.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	if config.WarningHandlerWithContext == nil {
		config.WarningHandlerWithContext = rest.NoWarnings{}
	}
	config.QPS = -1 // parallelLists and the server's 429s bound the load
	timeout := config.Timeout
	config.Timeout = 0
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		passOn := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		return &timedTransport{http.Client{Transport: next, Timeout: timeout, CheckRedirect: passOn}}
	})
	return rest.UnversionedRESTClientFor(config)
}
