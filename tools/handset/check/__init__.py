"""Holds the boot script, the image, the labels and the policy against each other.

The script is played in init's order on a model of the guest, so each line is judged by what is
mounted, labelled and loaded when it runs. What depends on a value unknown before the boot is
passed over. An error is something that will fail; a warning is something that may.
"""

from handset.build.product import Product
from handset.check import commands, configuration, services
from handset.check.findings import Findings
from handset.check.guest import Guest
from handset.check.timeline import Timeline
from handset.errors import Diagnostic


def run(product: Product) -> list[Diagnostic]:
    """With those of the rc parser and the policy compiler, by file and line."""
    findings = Findings(product)
    guest, timeline = Guest(product, findings), Timeline(product)
    configuration.check(guest, timeline)
    for command in timeline.commands():
        commands.play(guest, command)
    for service in product.script.services:
        services.start(guest, service)
        for option in service.options:
            if option.keyword == "onrestart":
                commands.play(guest, timeline.expanded(option.location, option.args))
    found = [*product.script.diagnostics, *product.policy.warnings, *findings.all()]
    return sorted(dict.fromkeys(found), key=lambda diagnostic: diagnostic.location)
