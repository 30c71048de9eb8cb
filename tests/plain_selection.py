"""Selection as the manual describes it, with lists and loops. Expressions are Python functions here."""

from collections import Counter, defaultdict


def best_first(documents, by):
    scores = {each["id"]: by(each) if by else 0 for each in documents}
    return sorted(documents, key=lambda d: (scores[d["id"]] is None, -(scores[d["id"]] or 0), d["tie"]))


def grouped(documents, key):
    groups = defaultdict(list)
    for each in documents:
        groups[key(each)].append(each)
    return groups


def label(document, rule):
    value = rule["group"](document) if rule["group"] else None
    return "*" if value is None else str(value)


def select(documents, rule):
    """The copies of each document that stays, and the reason for each other one."""
    reasons, copies, seen = {}, {}, Counter()
    for each in best_first(documents, rule["by"]):
        if rule["where"] and not rule["where"](each):
            reasons[each["id"]] = "select_where"
        elif rule["per_site"] and each["site"]:
            seen[each["site"]] += 1
            if seen[each["site"]] > rule["per_site"]:
                reasons[each["id"]] = "select_per_site"
    left = [each for each in best_first(documents, rule["by"]) if each["id"] not in reasons]
    for group in grouped(left, lambda each: (each["source"], label(each, rule))).values():
        count = max(1, round(rule["top"] * len(group)))
        reasons |= {each["id"]: "select_top" for each in group[count:]}
        for place, each in enumerate(reversed(group[:count]), 1):
            wanted = (rule["copies"](each, place / count) or 0) if rule["copies"] else 1
            if whole := int(wanted) + (each["uniform"] < wanted % 1):
                copies[each["id"]] = whole
            else:
                reasons[each["id"]] = "select_copies"
    return copies, reasons


def fill(documents, copies, rule, sources, is_held_out):
    """The copies under a budget. `sources` has each one's weight and epochs."""
    final, total_weight = {}, sum(each["weight"] for each in sources.values())

    def bucket(each):
        return "*" if rule["weights"] and label(each, rule) not in rule["weights"] else label(each, rule)

    for name, source in sources.items():
        own = [each for each in documents if each["source"] == name and each["id"] in copies]
        groups = grouped(best_first(own, rule["by"]), bucket)
        sizes = {
            key: sum(each["tokens"] * copies[each["id"]] for each in group if not is_held_out(each))
            for key, group in groups.items()
        }
        power = 1 if rule["smoothing"] is None else rule["smoothing"]
        weights = {key: size and size**power for key, size in sizes.items()}
        weights = {key: rule["weights"].get(key, 0) for key in sizes} if rule["weights"] else weights
        of_source = round(rule["tokens"] * source["weight"] / total_weight)
        epochs = 1 if rule["copies"] else source.get("epochs") or rule["epochs"]
        for key, group in groups.items():
            share = round(of_source * weights[key] / (sum(weights.values()) or 1))
            final |= fill_group(group, copies, share, sizes[key], epochs, is_held_out)
    return {id: count for id, count in final.items() if count}


def fill_group(group, copies, share, size, epochs, is_held_out):
    passes = min(epochs, share // max(size, 1))
    left, slack, has_skipped = (share - passes * size) * (passes < epochs), share // 100, False
    final = Counter({each["id"]: passes * copies[each["id"]] for each in group})
    for each in group:
        if left <= (slack if has_skipped else 0):
            break
        if is_held_out(each):
            final[each["id"]] += not has_skipped
            continue
        count = min(copies[each["id"]], (left + min(left, slack)) // each["tokens"])
        final[each["id"]] += count
        left -= count * each["tokens"]
        has_skipped |= count < copies[each["id"]]
    return final


def mix(documents, rules, sources, fraction):
    """For each split, validation included, the copies of each document. Also train's reasons."""
    chosen = {name: select(documents, rule) for name, rule in rules.items()}
    splits = {}
    for name, rule in rules.items():
        copies = {
            id: count for id, count in chosen[name][0].items() if id not in splits.get("validation", ())
        }

        def is_held_out(each, name=name):
            return name == "train" and each["draw"] < fraction * 2**64

        copies = fill(documents, copies, rule, sources, is_held_out) if rule["tokens"] else copies
        held_out = {each["id"]: 1 for each in documents if each["id"] in copies and is_held_out(each)}
        splits[name] = {id: count for id, count in copies.items() if id not in held_out}
        splits.setdefault("validation", held_out)
    wanted = {id for copies, _ in chosen.values() for id in copies}
    return splits, chosen["train"][1] | dict.fromkeys(wanted, "select_tokens")
