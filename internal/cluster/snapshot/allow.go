package snapshot

import (
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagevolume "k8s.io/component-helpers/storage/volume"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/admission"
	"github.com/berth/berth/internal/cluster/wellknown"
	"github.com/berth/berth/internal/cluster/workload"
)

// allowList maps each struct type to the fields of it that may leave the cluster. Nothing of a type that is not
// here leaves, so neither does a field that Kubernetes adds later.
type allowList map[reflect.Type][]int

func allow[T any](list allowList, fields string) {
	goType := reflect.TypeFor[T]()
	for name := range strings.FieldsSeq(fields) {
		field, ok := goType.FieldByName(name)
		if !ok {
			panic("snapshot: " + goType.String() + " has no field " + name)
		}
		list[goType] = append(list[goType], field.Index[0])
	}
}

const whole, wholeWithStatus = "ObjectMeta Spec", "ObjectMeta Spec Status"

// newAllowList is that of a version of the format.
func newAllowList(version int) allowList {
	list := allowList{}
	allow[metav1.ObjectMeta](list, `Name GenerateName Namespace UID Generation CreationTimestamp DeletionTimestamp
		DeletionGracePeriodSeconds Labels Annotations OwnerReferences Finalizers`)
	allow[metav1.OwnerReference](list, "APIVersion Kind Name UID Controller BlockOwnerDeletion")
	allow[metav1.LabelSelector](list, "MatchLabels MatchExpressions")
	allow[metav1.LabelSelectorRequirement](list, "Key Operator Values")
	allowNodes(list)
	allowPods(list)
	allowWorkloads(list)
	allowStorage(list)
	allowPolicies(list)
	if version >= 2 {
		allowSinceVersion2(list)
	}
	if version >= 3 {
		allowSinceVersion3(list)
	}
	return list
}

// allowSinceVersion3 has devices, but not the parameters that classes and claims hand to their drivers.
func allowSinceVersion3(list allowList) {
	allow[corev1.PodStatus](list, "ResourceClaimStatuses ExtendedResourceClaimStatus Resources AllocatedResources")
	allow[corev1.PodResourceClaimStatus](list, "Name ResourceClaimName")
	allow[corev1.PodExtendedResourceClaimStatus](list, "ResourceClaimName")
	allow[corev1.VolumeSource](list, "Image")
	allow[corev1.ImageVolumeSource](list, "Reference")
	allow[storagev1.CSIDriverSpec](list, "PreventPodSchedulingIfMissing")

	allow[resourcev1.DeviceClass](list, whole)
	allow[resourcev1.DeviceClassSpec](list, "Selectors ExtendedResourceName")
	allow[resourcev1.DeviceSelector](list, "CEL")
	allow[resourcev1.CELDeviceSelector](list, "Expression")
	const reach = "NodeName NodeSelector AllNodes "
	allow[resourcev1.ResourceSlice](list, whole)
	allow[resourcev1.ResourceSliceSpec](list, reach+"Driver Pool Devices PerDeviceNodeSelection SharedCounters")
	allow[resourcev1.ResourcePool](list, "Name Generation ResourceSliceCount")
	allow[resourcev1.Device](list, reach+"Name Attributes Capacity ConsumesCounters Taints BindsToNode BindingConditions BindingFailureConditions AllowMultipleAllocations")
	allow[resourcev1.DeviceAttribute](list, "IntValue BoolValue StringValue VersionValue")
	allow[resourcev1.DeviceCapacity](list, "Value RequestPolicy")
	allow[resourcev1.CapacityRequestPolicy](list, "Default ValidValues ValidRange")
	allow[resourcev1.CapacityRequestPolicyRange](list, "Min Max Step")
	allow[resourcev1.CounterSet](list, "Name Counters")
	allow[resourcev1.Counter](list, "Value")
	allow[resourcev1.DeviceCounterConsumption](list, "CounterSet Counters")
	allow[resourcev1.DeviceTaint](list, "Key Value Effect TimeAdded")
	allow[resourcev1.DeviceTaintRule](list, whole)
	allow[resourcev1.DeviceTaintRuleSpec](list, "DeviceSelector Taint")
	allow[resourcev1.DeviceTaintSelector](list, "Driver Pool Device")

	const choice = "DeviceClassName Selectors AllocationMode Count Tolerations Capacity "
	allow[resourcev1.ResourceClaimTemplate](list, whole)
	allow[resourcev1.ResourceClaimTemplateSpec](list, whole)
	allow[resourcev1.ResourceClaim](list, wholeWithStatus)
	allow[resourcev1.ResourceClaimSpec](list, "Devices")
	allow[resourcev1.DeviceClaim](list, "Requests Constraints")
	allow[resourcev1.DeviceRequest](list, "Name Exactly FirstAvailable")
	allow[resourcev1.ExactDeviceRequest](list, choice+"AdminAccess")
	allow[resourcev1.DeviceSubRequest](list, choice+"Name")
	allow[resourcev1.CapacityRequirements](list, "Requests")
	allow[resourcev1.DeviceToleration](list, "Key Operator Value Effect TolerationSeconds")
	allow[resourcev1.DeviceConstraint](list, "Requests MatchAttribute DistinctAttribute")
	allow[resourcev1.ResourceClaimStatus](list, "Allocation ReservedFor")
	allow[resourcev1.ResourceClaimConsumerReference](list, "APIGroup Resource Name UID")
	allow[resourcev1.AllocationResult](list, "Devices NodeSelector")
	allow[resourcev1.DeviceAllocationResult](list, "Results")
	allow[resourcev1.DeviceRequestAllocationResult](list, "Request Driver Pool Device AdminAccess Tolerations ShareID ConsumedCapacity")
}

func allowSinceVersion2(list allowList) {
	allow[corev1.NodeStatus](list, "DeclaredFeatures VolumesAttached")
	allow[corev1.AttachedVolume](list, "Name")
	allow[corev1.PodSpec](list, "SchedulingGroup HostUsers")
	allow[corev1.PodSchedulingGroup](list, "PodGroupName")
	allow[corev1.Container](list, "RestartPolicyRules VolumeMounts")
	allow[corev1.ContainerRestartRule](list, "Action ExitCodes")
	allow[corev1.ContainerRestartRuleOnExitCodes](list, "Operator Values")
	allow[corev1.VolumeMount](list, "BindMountOptions")
	allow[corev1.ContainerState](list, "Terminated")
	allow[corev1.ContainerStatus](list, "LastTerminationState")
	allow[corev1.ContainerStateTerminated](list, "ExitCode Reason")
	allowPodSecurity(list)
	// Of these it is only told that they are there.
	allow[corev1.VolumeSource](list, "HostPath NFS")
	allow[corev1.PersistentVolumeSource](list, "ISCSI FC RBD")
	allow[appsv1.ControllerRevision](list, "ObjectMeta Revision")
	allow[batchv1.CronJobSpec](list, "TimeZone StartingDeadlineSeconds")
	allow[batchv1.JobSpec](list, "MaxFailedIndexes")
	allow[batchv1.JobStatus](list, "FailedIndexes")
	allow[batchv1.PodFailurePolicyRule](list, "OnExitCodes")
	allow[batchv1.PodFailurePolicyOnExitCodesRequirement](list, "ContainerName Operator Values")
	allow[policyv1.PodDisruptionBudgetStatus](list, "Conditions")
	allow[metav1.Condition](list, "Type Status Reason LastTransitionTime")
}

// allowPodSecurity keeps what the Pod Security levels go by.
func allowPodSecurity(list allowList) {
	const both = "RunAsUser RunAsNonRoot SeccompProfile AppArmorProfile "
	allow[corev1.PodSpec](list, "SecurityContext HostPID HostIPC")
	allow[corev1.Container](list, "SecurityContext")
	allow[corev1.PodSecurityContext](list, both+"Sysctls")
	allow[corev1.SecurityContext](list, both+"Privileged AllowPrivilegeEscalation Capabilities ProcMount")
	allow[corev1.Capabilities](list, "Add Drop")
	allow[corev1.Sysctl](list, "Name")
	allow[corev1.SeccompProfile](list, "Type")
	allow[corev1.AppArmorProfile](list, "Type")
}

func allowNodes(list allowList) {
	allow[corev1.Node](list, wholeWithStatus)
	allow[corev1.NodeSpec](list, "Unschedulable Taints")
	allow[corev1.Taint](list, "Key Value Effect TimeAdded")
	allow[corev1.NodeStatus](list, "Capacity Allocatable Conditions Images NodeInfo")
	allow[corev1.NodeCondition](list, "Type Status Reason LastHeartbeatTime LastTransitionTime")
	allow[corev1.ContainerImage](list, "Names SizeBytes")
	allow[corev1.NodeSystemInfo](list, "KubeletVersion ContainerRuntimeVersion OperatingSystem Architecture")
	allow[corev1.NodeSelector](list, "NodeSelectorTerms")
	allow[corev1.NodeSelectorTerm](list, "MatchExpressions MatchFields")
	allow[corev1.NodeSelectorRequirement](list, "Key Operator Values")
}

func allowPods(list allowList) {
	allow[corev1.Pod](list, wholeWithStatus)
	allow[corev1.PodTemplateSpec](list, whole)
	allow[corev1.PodSpec](list, `NodeName NodeSelector Affinity Tolerations TopologySpreadConstraints SchedulerName
		SchedulingGates Priority PriorityClassName PreemptionPolicy RuntimeClassName Overhead Resources ResourceClaims
		InitContainers Containers Volumes HostNetwork OS RestartPolicy TerminationGracePeriodSeconds ActiveDeadlineSeconds`)
	allow[corev1.Container](list, "Name Image Resources Ports RestartPolicy ReadinessProbe StartupProbe")
	allow[corev1.Probe](list, "InitialDelaySeconds PeriodSeconds SuccessThreshold")
	allow[corev1.ContainerPort](list, "ContainerPort HostPort HostIP Protocol")
	allow[corev1.ResourceRequirements](list, "Requests Limits")
	allow[corev1.PodResourceClaim](list, "Name ResourceClaimName ResourceClaimTemplateName")
	allow[corev1.PodOS](list, "Name")
	allow[corev1.PodSchedulingGate](list, "Name")
	allow[corev1.Toleration](list, "Key Operator Value Effect TolerationSeconds")
	allow[corev1.TopologySpreadConstraint](list, `MaxSkew TopologyKey WhenUnsatisfiable LabelSelector MinDomains
		NodeAffinityPolicy NodeTaintsPolicy MatchLabelKeys`)
	const terms = "RequiredDuringSchedulingIgnoredDuringExecution PreferredDuringSchedulingIgnoredDuringExecution"
	allow[corev1.Affinity](list, "NodeAffinity PodAffinity PodAntiAffinity")
	allow[corev1.NodeAffinity](list, terms)
	allow[corev1.PodAffinity](list, terms)
	allow[corev1.PodAntiAffinity](list, terms)
	allow[corev1.PreferredSchedulingTerm](list, "Weight Preference")
	allow[corev1.WeightedPodAffinityTerm](list, "Weight PodAffinityTerm")
	allow[corev1.PodAffinityTerm](list, "LabelSelector Namespaces NamespaceSelector TopologyKey MatchLabelKeys MismatchLabelKeys")
	allow[corev1.PodStatus](list, "Phase Reason Message Conditions NominatedNodeName StartTime QOSClass InitContainerStatuses ContainerStatuses")
	allow[corev1.PodCondition](list, "Type Status Reason Message LastTransitionTime")
	allow[corev1.ContainerStatus](list, "Name Image Ready RestartCount State AllocatedResources Resources")
	allow[corev1.ContainerState](list, "Waiting Running")
	allow[corev1.ContainerStateWaiting](list, "Reason")
	allow[corev1.ContainerStateRunning](list, "StartedAt")
	allow[corev1.Event](list, "ObjectMeta InvolvedObject Type Reason Message Source ReportingController FirstTimestamp LastTimestamp EventTime Count Series")
	allow[corev1.ObjectReference](list, "APIVersion Kind Namespace Name UID")
	allow[corev1.EventSource](list, "Component")
	allow[corev1.EventSeries](list, "Count LastObservedTime")
}

func allowWorkloads(list allowList) {
	const replicas, counts = "Replicas Selector Template MinReadySeconds ", "ObservedGeneration Replicas ReadyReplicas AvailableReplicas "
	allow[appsv1.Deployment](list, wholeWithStatus)
	allow[appsv1.DeploymentSpec](list, replicas+"Strategy Paused ProgressDeadlineSeconds RevisionHistoryLimit")
	allow[appsv1.DeploymentStrategy](list, "Type RollingUpdate")
	allow[appsv1.RollingUpdateDeployment](list, "MaxUnavailable MaxSurge")
	allow[appsv1.DeploymentStatus](list, counts+"UpdatedReplicas UnavailableReplicas Conditions")
	allow[appsv1.DeploymentCondition](list, "Type Status Reason Message LastUpdateTime LastTransitionTime")
	allow[appsv1.ReplicaSet](list, wholeWithStatus)
	allow[appsv1.ReplicaSetSpec](list, replicas)
	allow[appsv1.ReplicaSetStatus](list, counts)
	allow[corev1.ReplicationController](list, wholeWithStatus)
	allow[corev1.ReplicationControllerSpec](list, replicas)
	allow[corev1.ReplicationControllerStatus](list, counts)
	allow[appsv1.StatefulSet](list, wholeWithStatus)
	allow[appsv1.StatefulSetSpec](list, replicas+"VolumeClaimTemplates ServiceName PodManagementPolicy UpdateStrategy Ordinals PersistentVolumeClaimRetentionPolicy")
	allow[appsv1.StatefulSetUpdateStrategy](list, "Type RollingUpdate")
	allow[appsv1.RollingUpdateStatefulSetStrategy](list, "Partition MaxUnavailable")
	allow[appsv1.StatefulSetOrdinals](list, "Start")
	allow[appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy](list, "WhenDeleted WhenScaled")
	allow[appsv1.StatefulSetStatus](list, counts+"CurrentReplicas UpdatedReplicas CurrentRevision UpdateRevision")
	allow[appsv1.DaemonSet](list, wholeWithStatus)
	allow[appsv1.DaemonSetSpec](list, "Selector Template MinReadySeconds UpdateStrategy")
	allow[appsv1.DaemonSetUpdateStrategy](list, "Type RollingUpdate")
	allow[appsv1.RollingUpdateDaemonSet](list, "MaxUnavailable MaxSurge")
	allow[appsv1.DaemonSetStatus](list, `ObservedGeneration DesiredNumberScheduled CurrentNumberScheduled UpdatedNumberScheduled
		NumberMisscheduled NumberReady NumberAvailable NumberUnavailable`)
	allow[batchv1.Job](list, wholeWithStatus)
	allow[batchv1.JobSpec](list, `Parallelism Completions CompletionMode Selector ManualSelector Template Suspend BackoffLimit
		BackoffLimitPerIndex ActiveDeadlineSeconds PodFailurePolicy PodReplacementPolicy ManagedBy`)
	allow[batchv1.PodFailurePolicy](list, "Rules")
	allow[batchv1.PodFailurePolicyRule](list, "Action OnPodConditions")
	allow[batchv1.PodFailurePolicyOnPodConditionsPattern](list, "Type Status")
	allow[batchv1.JobStatus](list, "Conditions StartTime CompletionTime Active Ready Succeeded Failed CompletedIndexes")
	allow[batchv1.JobCondition](list, "Type Status Reason LastTransitionTime")
	allow[batchv1.CronJob](list, whole)
	allow[batchv1.CronJobSpec](list, "Schedule Suspend ConcurrencyPolicy JobTemplate")
	allow[batchv1.JobTemplateSpec](list, whole)
	allow[corev1.Service](list, whole)
	allow[corev1.ServiceSpec](list, "Selector")
}

func allowStorage(list allowList) {
	// Pods conflict over these disks, or count them against a node's limit, by their IDs.
	const disks = "AWSElasticBlockStore GCEPersistentDisk AzureDisk Cinder VsphereVolume PortworxVolume CSI "
	allow[corev1.Volume](list, "Name VolumeSource")
	allow[corev1.VolumeSource](list, disks+"ISCSI RBD PersistentVolumeClaim Ephemeral EmptyDir")
	allow[corev1.PersistentVolumeSource](list, disks)
	allow[corev1.AWSElasticBlockStoreVolumeSource](list, "VolumeID ReadOnly")
	allow[corev1.GCEPersistentDiskVolumeSource](list, "PDName ReadOnly")
	allow[corev1.AzureDiskVolumeSource](list, "DiskName DataDiskURI Kind")
	allow[corev1.CinderVolumeSource](list, "VolumeID")
	allow[corev1.CinderPersistentVolumeSource](list, "VolumeID")
	allow[corev1.VsphereVirtualDiskVolumeSource](list, "VolumePath")
	allow[corev1.PortworxVolumeSource](list, "VolumeID")
	allow[corev1.ISCSIVolumeSource](list, "IQN ReadOnly")
	allow[corev1.RBDVolumeSource](list, "CephMonitors RBDPool RBDImage ReadOnly")
	allow[corev1.CSIVolumeSource](list, "Driver")
	allow[corev1.CSIPersistentVolumeSource](list, "Driver VolumeHandle")
	allow[corev1.EmptyDirVolumeSource](list, "Medium SizeLimit")
	allow[corev1.PersistentVolumeClaimVolumeSource](list, "ClaimName ReadOnly")
	allow[corev1.EphemeralVolumeSource](list, "VolumeClaimTemplate")
	allow[corev1.PersistentVolumeClaimTemplate](list, whole)

	allow[corev1.PersistentVolumeClaim](list, wholeWithStatus)
	allow[corev1.PersistentVolumeClaimSpec](list, "AccessModes Selector Resources VolumeName StorageClassName VolumeMode VolumeAttributesClassName")
	allow[corev1.VolumeResourceRequirements](list, "Requests Limits")
	allow[corev1.PersistentVolumeClaimStatus](list, "Phase AccessModes Capacity")
	allow[corev1.PersistentVolume](list, wholeWithStatus)
	allow[corev1.PersistentVolumeSpec](list, `Capacity PersistentVolumeSource AccessModes ClaimRef PersistentVolumeReclaimPolicy
		StorageClassName VolumeMode NodeAffinity VolumeAttributesClassName`)
	allow[corev1.VolumeNodeAffinity](list, "Required")
	allow[corev1.PersistentVolumeStatus](list, "Phase")
	allow[storagev1.StorageClass](list, "ObjectMeta Provisioner ReclaimPolicy VolumeBindingMode AllowedTopologies")
	allow[corev1.TopologySelectorTerm](list, "MatchLabelExpressions")
	allow[corev1.TopologySelectorLabelRequirement](list, "Key Values")
	allow[storagev1.CSIDriver](list, whole)
	allow[storagev1.CSIDriverSpec](list, "AttachRequired StorageCapacity")
	allow[storagev1.CSINode](list, whole)
	allow[storagev1.CSINodeSpec](list, "Drivers")
	allow[storagev1.CSINodeDriver](list, "Name TopologyKeys Allocatable")
	allow[storagev1.VolumeNodeResources](list, "Count")
	allow[storagev1.CSIStorageCapacity](list, "ObjectMeta NodeTopology StorageClassName Capacity MaximumVolumeSize")
	allow[storagev1.VolumeAttachment](list, wholeWithStatus)
	allow[storagev1.VolumeAttachmentSpec](list, "Attacher NodeName Source")
	allow[storagev1.VolumeAttachmentSource](list, "PersistentVolumeName")
	allow[storagev1.VolumeAttachmentStatus](list, "Attached")
}

func allowPolicies(list allowList) {
	allow[corev1.Namespace](list, "ObjectMeta Status")
	allow[corev1.NamespaceStatus](list, "Phase")
	allow[schedulingv1.PriorityClass](list, "ObjectMeta Value GlobalDefault PreemptionPolicy")
	allow[nodev1.RuntimeClass](list, "ObjectMeta Handler Overhead Scheduling")
	allow[nodev1.Overhead](list, "PodFixed")
	allow[nodev1.Scheduling](list, "NodeSelector Tolerations")
	allow[corev1.LimitRange](list, whole)
	allow[corev1.LimitRangeSpec](list, "Limits")
	allow[corev1.LimitRangeItem](list, "Type Max Min Default DefaultRequest MaxLimitRequestRatio")
	allow[corev1.ResourceQuota](list, wholeWithStatus)
	allow[corev1.ResourceQuotaSpec](list, "Hard Scopes ScopeSelector")
	allow[corev1.ScopeSelector](list, "MatchExpressions")
	allow[corev1.ScopedResourceSelectorRequirement](list, "ScopeName Operator Values")
	allow[corev1.ResourceQuotaStatus](list, "Hard Used")
	allow[policyv1.PodDisruptionBudget](list, wholeWithStatus)
	allow[policyv1.PodDisruptionBudgetSpec](list, "MinAvailable MaxUnavailable Selector UnhealthyPodEvictionPolicy")
	allow[policyv1.PodDisruptionBudgetStatus](list, "ObservedGeneration DisruptedPods DisruptionsAllowed CurrentHealthy DesiredHealthy ExpectedPods")
}

var allowedAnnotations = slices.Concat(admission.DefaultClassAnnotations, wellknown.Annotations(), []string{
	"meta.helm.sh/release-namespace", // with the release's name, it lets Helm upgrade a copy in the sandbox
	admission.NodeSelectorAnnotation, admission.DefaultTolerationsAnnotation, admission.AllowedTolerationsAnnotation,
	admission.TemplateGenerationAnnotation, workload.RevisionAnnotation,
	corev1.MirrorPodAnnotationKey, corev1.PodDeletionCost, batchv1.JobCompletionIndexAnnotation, batchv1.JobIndexFailureCountAnnotation,
	resourcev1.PodResourceClaimAnnotation, resourcev1.ExtendedResourceClaimAnnotation, workload.RestartedAtAnnotation, "berth/ignore",
	workload.MinReplicasAnnotation, workload.QuorumAnnotation, workload.AcceptRiskAnnotation, kube.EarlierSelectorAnnotation,
	corev1.MigratedPluginsAnnotationKey, corev1.BetaStorageClassAnnotation,
	storagevolume.AnnBindCompleted, storagevolume.AnnBoundByController, storagevolume.AnnSelectedNode,
	storagevolume.AnnStorageProvisioner, storagevolume.AnnBetaStorageProvisioner,
})

// allowedOthers holds the paths that are kept of kinds without a Go type. All below a path is kept.
var allowedOthers = map[kube.Kind][]string{
	kube.NodePool: {
		"spec.weight", "spec.limits", "spec.template.metadata.labels", "spec.template.spec.requirements",
		"spec.template.spec.taints", "spec.template.spec.startupTaints", "status.resources",
	},
	kube.NodeClaim: {
		"spec.requirements", "spec.taints", "spec.startupTaints", "spec.resources",
		"status.nodeName", "status.capacity", "status.allocatable",
	},
}

var othersSinceVersion2 = map[kube.Kind][]string{
	kube.NodePool: {
		"spec.replicas", "spec.disruption", "spec.template.spec.nodeClassRef", "spec.template.spec.expireAfter",
		"spec.template.spec.terminationGracePeriod", "status.conditions",
	},
	kube.NodeClaim:               {"spec.expireAfter", "spec.terminationGracePeriod", "status.conditions", "status.lastPodEventTime"},
	kube.HorizontalPodAutoscaler: {"metadata.namespace", "spec.scaleTargetRef", "spec.minReplicas", "spec.maxReplicas"},
	kube.ConfigMap:               {"metadata.namespace", "data.status"},
}
