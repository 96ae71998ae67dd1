package api

import (
	"cmp"
	"sync"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth/berth/internal/base/kube"
)

// builtIn lists the kinds that are served, in the order of discovery. Package kube has the rest for those that it knows.
var builtIn = []struct {
	kind kube.Kind
	// version is v1 if it is empty.
	version    string
	shortNames []string
	// inAll makes it part of "kubectl get all".
	clusterWide, inAll, review bool
}{
	{kind: "ConfigMap", shortNames: []string{"cm"}},
	{kind: "Endpoints", shortNames: []string{"ep"}},
	{kind: kube.Event},
	{kind: kube.LimitRange},
	{kind: kube.Namespace},
	{kind: kube.Node},
	{kind: kube.PersistentVolumeClaim},
	{kind: kube.PersistentVolume},
	{kind: kube.Pod, inAll: true},
	{kind: "PodTemplate"},
	{kind: kube.ReplicationController, inAll: true},
	{kind: kube.ResourceQuota},
	{kind: "Secret"},
	{kind: "ServiceAccount", shortNames: []string{"sa"}},
	{kind: kube.Service, inAll: true},
	{kind: newerEventKind, shortNames: []string{"ev"}},
	{kind: kube.ControllerRevision},
	{kind: kube.DaemonSet, inAll: true},
	{kind: kube.Deployment, inAll: true},
	{kind: kube.ReplicaSet, inAll: true},
	{kind: kube.StatefulSet, inAll: true},
	{kind: "SelfSubjectReview.authentication.k8s.io", clusterWide: true, review: true},
	{kind: "SelfSubjectAccessReview.authorization.k8s.io", clusterWide: true, review: true},
	{kind: "SelfSubjectRulesReview.authorization.k8s.io", clusterWide: true, review: true},
	{kind: "HorizontalPodAutoscaler.autoscaling", version: "v2", shortNames: []string{"hpa"}, inAll: true},
	{kind: kube.CronJob, inAll: true},
	{kind: kube.Job, inAll: true},
	{kind: "CertificateSigningRequest.certificates.k8s.io", shortNames: []string{"csr"}, clusterWide: true},
	{kind: "IngressClass.networking.k8s.io", clusterWide: true},
	{kind: "Ingress.networking.k8s.io", shortNames: []string{"ing"}},
	{kind: "NetworkPolicy.networking.k8s.io", shortNames: []string{"netpol"}},
	{kind: kube.PodDisruptionBudget},
	{kind: "ClusterRoleBinding.rbac.authorization.k8s.io", clusterWide: true},
	{kind: "ClusterRole.rbac.authorization.k8s.io", clusterWide: true},
	{kind: "RoleBinding.rbac.authorization.k8s.io"},
	{kind: "Role.rbac.authorization.k8s.io"},
	{kind: kube.CSIDriver},
	{kind: kube.CSINode},
	{kind: kube.CSIStorageCapacity},
	{kind: kube.StorageClass},
	{kind: kube.VolumeAttachment},
	{kind: "VolumeAttributesClass.storage.k8s.io", shortNames: []string{"vac"}, clusterWide: true},
	{kind: "MutatingWebhookConfiguration.admissionregistration.k8s.io", clusterWide: true},
	{kind: "ValidatingAdmissionPolicy.admissionregistration.k8s.io", clusterWide: true},
	{kind: "ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io", clusterWide: true},
	{kind: "ValidatingWebhookConfiguration.admissionregistration.k8s.io", clusterWide: true},
	{kind: "CustomResourceDefinition.apiextensions.k8s.io", shortNames: []string{"crd", "crds"}, clusterWide: true},
	{kind: "APIService.apiregistration.k8s.io", clusterWide: true},
	{kind: kube.PriorityClass},
	{kind: "Lease.coordination.k8s.io"},
	{kind: kube.RuntimeClass},
	{kind: "EndpointSlice.discovery.k8s.io"},
	{kind: kube.DeviceClass},
	{kind: kube.DeviceTaintRule},
	{kind: kube.ResourceClaim},
	{kind: kube.ResourceClaimTemplate},
	{kind: kube.ResourceSlice},
	{kind: "FlowSchema.flowcontrol.apiserver.k8s.io", clusterWide: true},
	{kind: "PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io", clusterWide: true},
}

var builtInResources = sync.OnceValue(func() (resources []*resource) {
	for _, entry := range builtIn {
		r := newResource(entry.kind.GroupKind().WithVersion(cmp.Or(entry.version, "v1")), entry.kind.Namespaced() && !entry.clusterWide)
		r.shortNames, r.review, r.hasStatus = entry.shortNames, entry.review, true
		if short := entry.kind.ShortName(); short != "" {
			r.shortNames = []string{short}
		}
		if entry.inAll {
			r.categories = []string{"all"}
		}
		if r.goType = scheme.Scheme.AllKnownTypes()[r.GroupVersionKind]; r.goType != nil {
			_, r.hasStatus = r.goType.FieldByName("Status")
		}
		resources = append(resources, r)
	}
	return resources
})
