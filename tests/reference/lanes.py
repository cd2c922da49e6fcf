"""A laned body: many 16-bit coders that take their steps together."""

from .basics import Fields, require, saw

ZEROS, FAIR, MODELLED = range(3)


class Body:
    """The sizes come first, because each use of lanes has its own rules for them."""

    def __init__(self, data):
        self.fields = Fields(data)
        groups = self.fields.integer(1)
        require(1 <= groups <= 8, "there are 1 to 8 groups")
        saw(f"lanes: {32 * groups}")
        self.lanes = 32 * groups
        self.steps = self.fields.varint()
        require(self.steps, "there are steps")

    def read(self, kinds, probability):
        """(the bits of each lane, the tail).

        `probability(bits)` is the 16-bit p of the bit that follows a lane's bits so far.
        """
        fields, lanes, width = self.fields, self.lanes, len(kinds)
        require(self.steps % width == 0, "the width divides the steps")
        tail_size = fields.varint()
        skipped = self.read_skipped_steps(kinds)
        rest_of_tail = fields.take(max(tail_size - lanes, 0))
        fair = Fields(fields.take(lanes // 8 * (self.steps // width) * kinds.count(FAIR)))
        stack = bytearray(fields.take(fields.left() - 2 * lanes))
        coders = [Coder(fields.integer(2)) for _ in range(lanes)]

        output = [[] for _ in range(lanes)]
        for step in range(self.steps):
            kind = kinds[step % width]
            if kind == ZEROS:
                saw("lanes: zeros step")
                row = [0] * lanes
            elif kind == FAIR:
                saw("lanes: fair step")
                row = [byte >> place & 1 for byte in fair.take(lanes // 8) for place in range(8)]
            elif step in skipped:
                saw(f"lanes: skipped step, usual {skipped[step]}")
                row = [skipped[step]] * lanes
            else:
                saw("lanes: coded step")
                row = [c.bit(probability(bits)) for c, bits in zip(coders, output, strict=True)]
                for first in range(0, lanes, 32):
                    refill(coders[first : first + 32], stack)
            for bits, bit in zip(output, row, strict=True):
                bits.append(bit)

        codes = [coder.code for coder in coders]
        require(not stack, "the stack ends empty")
        require(max(codes) < 256 and not any(codes[tail_size:]), "the codes end as the tail")
        saw("lanes: long tail" if rest_of_tail else "lanes: short tail")
        return output, bytes(codes[:tail_size]) + rest_of_tail

    def read_skipped_steps(self, kinds):
        """{skipped step: the bit that every lane has there}."""
        runs = self.fields.varint()
        if runs == 0:
            return {}
        require(runs <= self.steps + 1, "there are no more runs than steps")
        width = len(kinds)
        usual = self.fields.take(width)
        for kind, value in zip(kinds, usual, strict=True):
            require(value <= (2 if kind == MODELLED else 0), "only modelled planes have usual bits")
        covered = [step for step in range(self.steps) if usual[step % width]]
        skipped = {step: usual[step % width] - 1 for step in covered}
        passed = 0
        for n in self.fields.take(runs - 1):
            passed += n + (n < 255)
            require(passed <= len(covered), "the runs lie within the steps")
            if n < 255:
                del skipped[covered[passed - 1]]
            else:
                saw("lanes: run of 255")
        return skipped


class Coder:
    def __init__(self, code):
        self.code = code
        self.top = 65535

    def bit(self, p):
        split = self.top * p >> 16
        if self.code <= split:
            self.top = split
            return 1
        self.code -= split + 1
        self.top -= split + 1
        return 0


def refill(group, stack):
    hungry = [coder for coder in group if coder.top < 256]
    require(len(hungry) <= len(stack), "the stack does not run out")
    for coder in reversed(hungry):
        coder.code = (256 * coder.code + stack.pop()) % 2**16
        coder.top = 256 * coder.top + 255
