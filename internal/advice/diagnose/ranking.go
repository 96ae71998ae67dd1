package diagnose

// How far an obstacle puts a node from taking the pod: from a slip in the manifest, to nodes that were never meant for
// it. The nearest nodes are the ones that a diagnosis tells of.
const (
	bySlip      = 0.5
	bySkew      = 0.7
	byCordon    = 0.9
	forNow      = 1
	byFullness  = 1.1
	byHolder    = 1.2 // another pod has the port or the attachments
	bySize      = 2.5
	byDesign    = 3
	byDeparture = 4
	byReserve   = 6
	byChoice    = 10
	byPinning   = 100
)

// What a change costs: how far it strays from what the author meant. The cheapest fix comes first.
const (
	// These qualify a new node.
	costNewNodeLabel = 0.1
	costNewNodeSize  = 0.5

	// Fix the slip, or undo the recent change.
	CostSlip        = 1
	CostPlain       = 2
	costHonorTaints = 2.2
	CostUndo        = 3

	// Add capacity.
	costRepairNode = 4
	costProvide    = 4.5
	CostCapacity   = 5
	costSitOutZone = 5.8 // while the workload still serves, no rule is worth loosening for good
	costMovePods   = 6.5
	costAwaitZone  = 11.5 // nobody knows for how long

	// Loosen a rule, lower a request, or take what is another's.
	costLabelNode      = 4.8 // with a label that no node has, so that nobody else is drawn to it
	costNarrow         = 7
	CostLoosen         = 8
	costSoften         = 8.5
	costLowerRequest   = 8 // and up to costWholeRequest more, by the share that is cut
	costRaiseMaxSkew   = 9
	costMovePort       = 9.5
	costForeign        = 10
	costPreempt        = 10.5
	costSoftenAffinity = 11
	CostRisky          = 13
	costLowerMemory    = 14
	costUntaintInUse   = 16
	costTakeNode       = 17

	// Use a node that is reserved, as the control plane's is. These exceed any few other changes together.
	CostTrespass         = 59
	costTolerateReserved = 60

	costWholeRequest = 4
)
