package ec2

import "slices"

// dataGiB is the size of an image's second volume.
const dataGiB = 100

// Volume is an instance's disk.
type Volume struct {
	Device              string `json:"device"`
	SizeGiB             int    `json:"sizeGiB"`
	Encrypted           bool   `json:"encrypted"`
	KMSKey              string `json:"kmsKey,omitempty"`
	DeleteOnTermination bool   `json:"deleteOnTermination"`
}

// volumes applies a launch's mappings to the image's. As in EC2, a device that the image lacks is one more disk.
func volumes(image Image, mappings []query) ([]Volume, *failure) {
	all := []Volume{{Device: image.RootDevice, SizeGiB: image.SizeGiB}}
	if image.DataDevice != "" {
		all = append(all, Volume{Device: image.DataDevice, SizeGiB: dataGiB})
	}
	for _, m := range mappings {
		v := Volume{
			Device: m.get("DeviceName"), SizeGiB: m.number("Ebs.VolumeSize"), KMSKey: m.get("Ebs.KmsKeyId"),
			Encrypted: m.get("Ebs.Encrypted") == "true", DeleteOnTermination: m.get("Ebs.DeleteOnTermination") == "true",
		}
		n := slices.IndexFunc(all, func(other Volume) bool { return other.Device == v.Device })
		if n >= 0 && v.SizeGiB == 0 {
			v.SizeGiB = all[n].SizeGiB
		}
		switch {
		case m.has("NoDevice") && n == 0:
			return nil, fail("InvalidBlockDeviceMapping", "The root device cannot be left out.")
		case m.has("NoDevice"):
			all = slices.DeleteFunc(all, func(other Volume) bool { return other.Device == v.Device })
		case v.KMSKey != "" && !v.Encrypted:
			return nil, fail("InvalidParameterDependency", "The parameter KmsKeyId requires the parameter Encrypted to be set.")
		case n < 0:
			all = append(all, v)
		case v.SizeGiB < all[n].SizeGiB:
			return nil, fail("InvalidBlockDeviceMapping", "Volume of size %dGB is smaller than snapshot, expect size >= %dGB", v.SizeGiB, all[n].SizeGiB)
		default:
			all[n] = v
		}
	}
	return all, nil
}
