package keys

// Annotations with which a pod, or in a tenant its namespace, asks for a VM of its own.
const (
	// Placement is super, cell, burst or target/NAME.
	Placement = Prefix + "placement"
	// CellClass names the CellClass. It is also a tag in the cloud.
	CellClass = Prefix + "cell-class"
	// CellType names the machine type.
	CellType = Prefix + "cell-type"
	// CellArchitecture is amd64 or arm64.
	CellArchitecture = Prefix + "cell-architecture"
	// CellSpot is "true" or "false".
	CellSpot = Prefix + "cell-spot"
	// CellDisk is the disk's size, as a quantity.
	CellDisk = Prefix + "cell-disk"
)

// Keys of the cell node.
const (
	// CellNode is the virtual node's label and its taint.
	CellNode = Prefix + "cell-node"
	// CellServices annotates a pod's copy with the Services, other than its tenant's, that its cell may see. It lists
	// cluster IPs and NAMESPACE/NAME, separated by commas.
	CellServices = Prefix + "cell-services"
	// CellIsolated annotates a pod's copy whose VM must block it from the super API server and the kubelets.
	CellIsolated = Prefix + "cell-isolated"
	// CellPool labels a warm Cell with a digest of what its VM is made from.
	CellPool = Prefix + "cell-pool"
	// CellSliceManager is the managed-by label of the EndpointSlices that lead to tunnelled pods.
	CellSliceManager = "cell-node.nested.cluster.x-k8s.io"
	// Leader labels the replica that cells connect to.
	Leader = Prefix + "leader"
	// CellFinalizer keeps a Cell, and a CellClass, until their VMs are gone.
	CellFinalizer = Prefix + "cell"
)

// Tags in the cloud, beside CellClass and Tenant.
const (
	// Owner is the UID of the super cluster's kube-system namespace.
	Owner = Prefix + "owner"
	// Cell is the name of the Cell.
	Cell = Prefix + "cell"
	// LaunchToken is the token of the launch that made the VM.
	LaunchToken = Prefix + "launch"
)
