#!/bin/sh
# Writes a Debian guest into the given directory: vmlinuz, initrd.img and root.ext4. It has what docs/cell-images.md
# asks of an image, and nothing of ours.
set -eu
cd "$1"

mkdir -p overlay/etc/cloud/cloud.cfg.d overlay/etc/systemd/network
# With NoCloud alone, cloud-init looks for no cloud's metadata service.
cat >overlay/etc/cloud/cloud.cfg.d/99-guest.cfg <<END
datasource_list: [NoCloud]
network: {config: disabled}
ssh_genkeytypes: []
END
cat >overlay/etc/systemd/network/10-ethernet.network <<END
[Match]
Name=en*

[Network]
DHCP=ipv4
LinkLocalAddressing=no
IPv6AcceptRA=no
END

# shellcheck disable=SC2016 # mmdebstrap's shell expands $1.
mmdebstrap --quiet --variant=minbase \
	--include=linux-image-cloud-amd64,systemd-sysv,udev,dbus,cloud-init,curl,iptables,iproute2,apparmor,systemd-resolved \
	--dpkgopt=force-unsafe-io \
	--customize-hook='sync-in overlay /' \
	--customize-hook='chroot "$1" systemctl enable systemd-networkd' \
	bookworm root.tar
fakeroot sh -euc '
	mkdir root
	tar -xf root.tar -C root
	cp -L root/vmlinuz root/initrd.img .
	mke2fs -q -t ext4 -d root root.ext4 6G
	rm -rf root root.tar overlay
'
