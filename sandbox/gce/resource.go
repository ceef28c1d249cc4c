package gce

// Instance is an instance as the API has it.
type Instance struct {
	Name              string            `json:"name"`
	Zone              string            `json:"zone,omitempty"`
	Status            string            `json:"status,omitempty"`
	MachineType       string            `json:"machineType"`
	Labels            map[string]string `json:"labels,omitempty"`
	LabelFingerprint  string            `json:"labelFingerprint,omitempty"`
	Tags              Tags              `json:"tags,omitzero"`
	Disks             []Disk            `json:"disks"`
	NetworkInterfaces []NIC             `json:"networkInterfaces"`
	Metadata          struct {
		Items []Item `json:"items,omitempty"`
	} `json:"metadata"`
	ServiceAccounts []struct {
		Email  string   `json:"email"`
		Scopes []string `json:"scopes"`
	} `json:"serviceAccounts,omitempty"`
	GuestAccelerators []struct {
		Type  string `json:"acceleratorType"`
		Count int    `json:"acceleratorCount"`
	} `json:"guestAccelerators,omitempty"`
	Scheduling Scheduling `json:"scheduling"`
}

// Tags are an instance's network tags.
type Tags struct {
	Items       []string `json:"items,omitempty"`
	Fingerprint string   `json:"fingerprint,omitempty"`
}

// Item is one of an instance's metadata.
type Item struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Disk is made with its instance.
type Disk struct {
	Boot       bool `json:"boot"`
	AutoDelete bool `json:"autoDelete"`
	Params     struct {
		Image   string            `json:"sourceImage"`
		SizeGiB int               `json:"diskSizeGb,string"`
		Type    string            `json:"diskType,omitempty"`
		Labels  map[string]string `json:"labels,omitempty"`
	} `json:"initializeParams"`
	Key struct {
		Name string `json:"kmsKeyName"`
	} `json:"diskEncryptionKey,omitzero"`
}

// NIC is a network interface.
type NIC struct {
	Subnetwork string `json:"subnetwork"`
	Type       string `json:"nicType,omitempty"`
	IP         string `json:"networkIP,omitempty"`
	Aliases    []struct {
		Range string `json:"ipCidrRange"`
	} `json:"aliasIpRanges,omitempty"`
	Access []struct {
		Type string `json:"type"`
		IP   string `json:"natIP,omitempty"`
	} `json:"accessConfigs,omitempty"`
}

// Scheduling says how an instance is paid for, and what may end it.
type Scheduling struct {
	Model         string `json:"provisioningModel,omitempty"`
	OnTermination string `json:"instanceTerminationAction,omitempty"`
	OnMaintenance string `json:"onHostMaintenance,omitempty"`
	Restart       *bool  `json:"automaticRestart,omitempty"`
}
