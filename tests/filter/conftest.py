import pytest
from support import documents, given, make_build, rows, run_stages

from webtext.pipeline.stages.filter.stage import FILTER

PROSE = {
    "en": """The harbour was quiet when the first boats came back, and most of the town was still asleep.
Two women waited on the pier with baskets, hoping to buy before the traders arrived from the city.

Prices have doubled since the spring, because storms kept the fleet at home for nearly three weeks.
An older fisherman said that he could remember only one season as poor as this one.
His son, who repairs engines during the winter, thinks about moving inland for steadier work.
Nobody expects the council to offer much help before the next election.""",
    "de": """Der Hafen war noch ruhig, als die ersten Fischerboote zurückkehrten und die Stadt schlief.
Zwei Frauen warteten mit ihren Körben auf der Landungsbrücke, um vor den Großhändlern einzukaufen.
Seit dem Frühjahr haben sich die Lebensmittelpreise verdoppelt, weil Stürme die Flotte wochenlang festhielten.
Ein älterer Fischer erinnerte sich nur an eine einzige vergleichbar schlechte Fangsaison.
Sein Sohn repariert im Winter Schiffsmotoren und denkt über einen Umzug ins Landesinnere nach.
Von der Gemeindeverwaltung erwartet vor den nächsten Kommunalwahlen niemand nennenswerte Unterstützung.""",
    "ja": """最初の漁船が戻ってきたとき、港はまだ静かで、町の人々はほとんど眠っていた。
二人の女性が籠を持って桟橋に立ち、都会の商人が来る前に魚を買おうと待っていた。
春から嵐が続いて三週間近く船を出せなかったため、値段は二倍に上がっている。
年配の漁師は、これほど悪い年は一度しか覚えていないと話した。
冬のあいだエンジンの修理をしている息子は、安定した仕事を求めて内陸へ移ることを考えている。
次の選挙までに役場が助けてくれると思う人は誰もいない。""",
    "zh": """第一批渔船回来的时候，港口还很安静，镇上的人大多仍在睡觉。
两位妇女提着篮子站在码头上，希望赶在城里的商人到来之前买到鲜鱼。
由于风暴让船队将近三个星期无法出海，价格从春天到现在已经翻了一倍。
一位年长的渔民说，在他的记忆里只有一年像今年这样糟糕。
他的儿子冬天靠修理发动机为生，正在考虑搬到内地找一份更稳定的工作。
没有人指望地方政府会在下次选举以前提供多少帮助。""",
    "ko": """첫 어선이 돌아왔을 때 항구는 아직 조용했고 마을 사람들은 대부분 잠을 자고 있었다.
두 여자가 바구니를 들고 부두에 서서 도시의 상인들이 오기 전에 생선을 사려고 기다렸다.
폭풍 때문에 배가 거의 삼 주 동안 나가지 못해서 봄 이후로 값이 두 배나 올랐다.
나이 든 어부는 올해만큼 나쁜 해는 단 한 번밖에 기억나지 않는다고 말했다.
겨울에 엔진을 고치는 그의 아들은 더 안정된 일을 찾아 내륙으로 옮길 생각을 하고 있다.
다음 선거 전에 군청이 큰 도움을 줄 것이라고 기대하는 사람은 아무도 없다.""",
}


@pytest.fixture
def prose():
    return PROSE


@pytest.fixture
def run_filter(tmp_path):
    def run(*parts, **settings):
        return run_stages(make_build(tmp_path, {"filter": settings}), given("extract", *parts), FILTER)

    return run


@pytest.fixture
def verdicts(run_filter):
    """For each text its ledger row, or its kept row with the reason "kept"."""

    def run(texts, **settings):
        table = documents(texts)
        state = run_filter(table, **settings)
        found = [row | {"reason": "kept"} for row in rows(state, "filter")] + rows(state, "filter", "ledger")
        by_id = {row["id"]: row for row in found}
        assert len(found) == len(texts)
        return [by_id[id] for id in table["id"].to_pylist()]

    return run
