package gce

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"

	infrav1 "github.com/clusterapiprovidernested/cluster-api-provider-nested/api/v1alpha1"
	"github.com/clusterapiprovidernested/cluster-api-provider-nested/cell/cloud"
)

const (
	// namePrefix and the launch's token make a VM's name, so a zone cannot have two for one token.
	namePrefix = "nested-"
	minDiskGiB = 10
)

var tokenForm = regexp.MustCompile(`^[-a-z0-9]{0,55}[a-z0-9]$`)

// Launch implements cloud.Cloud. It waits for the operation, as only that says whether the zone had room.
func (p *provider) Launch(ctx context.Context, launch cloud.Launch) (cloud.Instance, error) {
	request, err := p.request(ctx, launch)
	if err != nil {
		return cloud.Instance{}, refused(err)
	}
	const method = "instances.insert"
	id := uuid.NewSHA1(uuid.NameSpaceOID, []byte(launch.Token)).String()
	op, err := p.compute.Instances.Insert(p.spec.Project, launch.Zone, request).RequestId(id).Context(ctx).Do()
	if err == nil {
		if op, err = p.await(ctx, op); err != nil {
			return cloud.Instance{}, err
		}
		err = failure(op)
	}
	if err != nil && !exists(err) && !noCapacity(err) {
		if err = p.explain(ctx, method, err); rejected(err) {
			err = refused(err)
		}
		return cloud.Instance{}, err
	}
	// A quota error may be caused by the VM of an earlier call, so look for that VM.
	instance, getErr := p.get(ctx, launch.Zone+"/"+request.Name)
	switch {
	case getErr != nil:
		return cloud.Instance{}, getErr
	case instance.State == cloud.Terminated && noCapacity(err):
		return cloud.Instance{}, fmt.Errorf("%w: %w", cloud.ErrNoCapacity, p.explain(ctx, method, err))
	}
	p.tracker.record(instance)
	if instance.State == cloud.Terminated {
		return instance, nil
	}
	return instance, p.restoreRule(ctx, launch.Subnet, launch.Tenant)
}

func (p *provider) request(ctx context.Context, launch cloud.Launch) (*compute.Instance, error) {
	if !tokenForm.MatchString(launch.Token) {
		return nil, errors.New("the launch's token cannot be part of a VM's name")
	}
	imageGiB, err := p.imageGiB(ctx, launch.Image)
	if err != nil {
		return nil, err
	}
	subnet, err := p.subnet(ctx, launch.Subnet)
	if err != nil {
		return nil, err
	}
	tag, err := p.ensureRule(ctx, subnet.network, launch.Tenant)
	if err != nil {
		return nil, err
	}
	labels := p.labels(launch.Cell, launch.Tenant, subnet.addresses)
	machine, attached := splitType(launch.Type)
	request := &compute.Instance{
		Name: namePrefix + launch.Token, MachineType: "zones/" + launch.Zone + "/machineTypes/" + machine, Labels: labels,
		Tags:              &compute.Tags{Items: append([]string{tag}, p.spec.NetworkTags...)},
		Disks:             []*compute.AttachedDisk{p.disk(launch, imageGiB, labels)},
		NetworkInterfaces: []*compute.NetworkInterface{p.nic(subnet)},
		Metadata:          p.metadata(launch.UserData),
		// The account's roles say what the VM may do.
		ServiceAccounts: []*compute.ServiceAccount{{Email: p.spec.ServiceAccount, Scopes: []string{compute.CloudPlatformScope}}},
		// A VM that came back would run its pod again. Whether it can migrate is left to its type.
		Scheduling: &compute.Scheduling{AutomaticRestart: new(false)},
	}
	if attached > 0 {
		request.GuestAccelerators = []*compute.AcceleratorConfig{{
			AcceleratorType: "zones/" + launch.Zone + "/acceleratorTypes/" + attachedGPU, AcceleratorCount: attached,
		}}
	}
	if launch.Market == infrav1.Spot {
		request.Scheduling.ProvisioningModel, request.Scheduling.InstanceTerminationAction = "SPOT", "DELETE"
	}
	if launch.Market == infrav1.Spot || attached > 0 || acceleratedSeries.MatchString(machine) {
		request.Scheduling.OnHostMaintenance = "TERMINATE"
	}
	return request, nil
}

func (p *provider) disk(launch cloud.Launch, imageGiB int64, labels map[string]string) *compute.AttachedDisk {
	disk := &compute.AttachedDisk{Boot: true, AutoDelete: true, InitializeParams: &compute.AttachedDiskInitializeParams{
		SourceImage: launch.Image, DiskSizeGb: max(int64(launch.DiskGiB), imageGiB, minDiskGiB), Labels: labels,
	}}
	if p.spec.DiskType != "" {
		disk.InitializeParams.DiskType = "zones/" + launch.Zone + "/diskTypes/" + p.spec.DiskType
	}
	if p.spec.KMSKey != "" {
		disk.DiskEncryptionKey = &compute.CustomerEncryptionKey{KmsKeyName: p.spec.KMSKey}
	}
	return disk
}

func (p *provider) nic(subnet subnet) *compute.NetworkInterface {
	nic := &compute.NetworkInterface{Subnetwork: subnet.link, AliasIpRanges: []*compute.AliasIpRange{{IpCidrRange: "/32"}}}
	if p.spec.GVNIC {
		nic.NicType = "GVNIC"
	}
	if p.spec.PublicIP {
		nic.AccessConfigs = []*compute.AccessConfig{{Type: "ONE_TO_ONE_NAT"}}
	}
	return nic
}

func (p *provider) metadata(userData []byte) *compute.Metadata {
	values := map[string]string{"block-project-ssh-keys": "true"}
	maps.Copy(values, p.spec.Metadata)
	values["user-data"], values["user-data-encoding"] = base64.StdEncoding.EncodeToString(userData), "base64"
	metadata := &compute.Metadata{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		metadata.Items = append(metadata.Items, &compute.MetadataItems{Key: key, Value: new(values[key])})
	}
	return metadata
}
