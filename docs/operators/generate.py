"""Writes the page of each family of operators: python -m docs.operators.generate"""

from pathlib import Path

from opconform.spec.catalogue import FAMILIES
from opconform.spec.files import write_atomically
from opconform.spec.prose import family_page

if __name__ == "__main__":
    for family in FAMILIES:
        write_atomically(Path(__file__).with_name(f"{family}.md"), family_page(family))
