"""Small Heritrix files, built from the parts that a test is about."""

from xml.sax.saxutils import escape, quoteattr

RULES = "org.archive.crawler.deciderules."


def obj(kind, name=None, *inner, **settings):
    """A Heritrix 1 object. Underscores in a setting's name stand for dashes, and a list is a stringList."""

    def setting(key, value):
        key = key.replace("_", "-")
        if isinstance(value, list):
            return (
                f'<stringList name="{key}">'
                + "".join(f"\n<string>{escape(item)}</string>" for item in value)
                + "</stringList>"
            )
        return f'<string name="{key}">{escape(str(value))}</string>'

    body = "\n".join([*(setting(*pair) for pair in settings.items()), *inner])
    return f'<newObject name="{name or kind}" class="org.archive.{kind}">\n{body}</newObject>'


def table(name, *inner):
    return f'<map name="{name}">\n' + "\n".join(inner) + "</map>"


def rule(name, **settings):
    return obj(f"{name}DecideRule", **settings)


def order(*parts, rules=None):
    rules = rules or [rule("Reject"), rule("OnNSDomains"), rule("Transclusion")]
    scope = obj(
        "DecidingScope",
        "scope",
        obj("DecideRuleSequence", "decide-rules", table("rules", *rules)),
        seedsfile="seeds.txt",
    )
    return "\n".join(
        [
            '<?xml version="1.0" encoding="UTF-8"?>',
            "<crawl-order><controller>",
            scope,
            *parts,
            "</controller></crawl-order>",
        ]
    )


def bean(kind, name=None, **properties):
    """A Heritrix 3 bean. A value is text, a bean, or a list or table of those."""

    def value(given):
        if isinstance(given, list):
            return "<list>" + "\n".join(map(value, given)) + "</list>"
        if isinstance(given, dict):
            return (
                "<map>"
                + "\n".join(f"<entry key={quoteattr(k)}>{value(v)}</entry>" for k, v in given.items())
                + "</map>"
            )
        return given if str(given).startswith(("<bean", "<ref")) else f"<value>{escape(str(given))}</value>"

    body = "".join(f'\n<property name="{key}">{value(given)}</property>' for key, given in properties.items())
    return f"<bean {f'id={quoteattr(name)} ' if name else ''}class='org.archive.{kind}'>{body}</bean>"


def beans(*parts, rules=None, overrides=""):
    rules = rules or [bean(f"{name}DecideRule") for name in ("Reject", "SurtPrefixed", "TooManyHops", "Transclusion")]
    scope, lines = (
        bean("DecideRuleSequence", "scope", rules=rules),
        bean("PropertyOverrideConfigurer", properties=overrides),
    )
    return "\n".join(['<beans xmlns="http://www.springframework.org/schema/beans">', lines, scope, *parts, "</beans>"])
