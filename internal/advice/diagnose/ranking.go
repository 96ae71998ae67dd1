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
	costNewNodeLabel   = 0.1
	costNewNodeSize    = 0.5
	costSlip           = 1
	costPlain          = 2
	costHonorTaints    = 2.2
	costLowerRequest   = 2.5 // and up to costWholeRequest more, by the share that is cut
	costLoosen         = 3
	costSoften         = 3.5
	costRepairNode     = 3.5
	costRaiseMaxSkew   = 4
	costLabelNode      = 4
	costPreempt        = 4
	costForeign        = 5 // it takes what may be another's, or costs money
	costMovePort       = 5.5
	costMovePods       = 6
	costSoftenAffinity = 7
	costRisky          = 8
	costUntaintInUse   = 10
	// These exceed any few other changes together.
	costUntaintControlPlane = 39
	costLastResort          = 40

	costWholeRequest = 4
)
