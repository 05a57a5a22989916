"""A file with two names that an update labels differently is shut from the start of the boot."""

from support.guest import assert_denied, assert_no_denials, booted, output

AS_SHELL = "runcon system_u:shell_r:shell_t"


def test_init_shows_the_kernel_both_names(device):
    # An unpatched kernel can make the links that a power cut would leave.
    with booted(device, kernel="stock", keep_data=True) as guest:
        output(guest, "cd /data/local/tmp; mkdir a b; echo text | tee a/split a/whole")
        output(guest, "cd /data/local/tmp; ln a/split b/split; ln a/whole a/again; chmod -R a+rX .")

    device.write("sepolicy/file_contexts", "/data/local/tmp/b(/.*)? system_u:object_r:other_t\n")
    device.write("sepolicy/other.te", "type other_t, file_type, data_file_type;\n")
    with booted(device) as guest:
        output(guest, "echo 3 > /proc/sys/vm/drop_caches")
        assert output(guest, f"{AS_SHELL} cat /data/local/tmp/a/whole") == "text"
        assert_no_denials(guest)
        assert guest.sh(f"{AS_SHELL} cat /data/local/tmp/a/split").status == 1
        assert_denied(guest, "shell_t", "unlabeled_t", "file", "read")
