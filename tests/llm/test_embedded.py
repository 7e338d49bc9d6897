"""The embedded model, with tiny random weights made here. Nothing is downloaded."""

import json
import shutil
import time
from collections import Counter

import pytest

from synthony_eval import InputError, ModelSettings, ProviderError
from synthony_eval.agents.reply_reader import read_reply
from synthony_eval.errors import FatalProviderError, MissingExtraError
from synthony_eval.llm import embedded
from synthony_eval.llm.cache import ReplyCache
from synthony_eval.llm.chat import Tool
from synthony_eval.llm.client import Client
from tests.llm.test_cache import age_entries
from tests.provider.script import CANDIDATES

torch = pytest.importorskip("torch", reason="needs the [local] extra")
transformers = pytest.importorskip("transformers", reason="needs the [local] extra")

pytestmark = pytest.mark.slow

TANGLED = ("AIM", "ARF", "AutoDiff", "CART", "CART2", 'say "x"', "na\u00efve")
MESSAGES = [{"role": "user", "content": "Rank them."}]
BRIEF = {"role": "system", "content": "A brief that many cases share. " * 12}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    from tokenizers import ByteLevelBPETokenizer

    folder = tmp_path_factory.mktemp("models") / "tiny"
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator([json.dumps({"ranking": CANDIDATES})] * 2, 285, show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer)
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }}\n{% endfor %}"
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        max_position_embeddings=1024,
        initializer_range=0.5,
    )
    transformers.LlamaForCausalLM(config).half().save_pretrained(folder)
    return folder


@pytest.fixture
def ranker(folder):
    from synthony_eval.llm.language_model import LanguageModel

    return LanguageModel(str(folder))


@pytest.fixture
def log_probability(folder, ranker):
    """Of a name and its closing quote, by one plain 32-bit pass with no cache and no pruning."""
    plain = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)

    def score(messages, before, name):
        context = ranker.encode("".join(f"{message['content']}\n" for message in messages))
        context += ranker._piece('{"ranking": ["')
        for earlier in before:
            context += ranker._piece(json.dumps(earlier, ensure_ascii=False)[1:] + ",")
            context += ranker._piece(' "')
        tokens = ranker._piece(json.dumps(name, ensure_ascii=False)[1:] + ",")
        with torch.inference_mode():
            scores = plain(torch.tensor([context + tokens])).logits[0].log_softmax(-1)
        return sum(float(scores[len(context) - 1 + n, token]) for n, token in enumerate(tokens))

    return score


def local(folder, cache=None, **settings):
    return Client(ModelSettings(name=f"local/{folder}", **settings), cache=cache)


@pytest.mark.parametrize("candidates", [CANDIDATES, TANGLED, ("Only",)])
def test_even_random_weights_give_a_strict_ranking(candidates, folder, ask, capfd):
    reply = ask(local(folder), "word " * 60, candidates=candidates)
    assert read_reply(reply, candidates).strict
    assert (reply.decoding, reply.cost, reply.sent["seed"]) == ("constrained", 0, 7)
    assert reply.usage.input_tokens > 256
    assert tuple(capfd.readouterr()) == ("", "")


def test_with_tools_it_simply_answers(folder, ask):
    reply = ask(local(folder), tools=(Tool(name="look", description="", parameters={}),))
    assert (reply.tool_calls, read_reply(reply, CANDIDATES).strict) == ((), True)


def test_with_nothing_to_rank_it_writes_what_plain_generation_would(
    folder, ask, tmp_path, monkeypatch
):
    plain = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompt = torch.tensor([tokenizer.encode("Rank them.\n")])
    tokens = plain.generate(prompt, max_new_tokens=12)[0, prompt.shape[1] :].tolist()
    reply = ask(local(folder, max_tokens=12), candidates=())
    assert (reply.text, reply.cut_off, reply.decoding) == (tokenizer.decode(tokens), True, "free")

    copy = shutil.copytree(folder, tmp_path / "copy")
    transformers.GenerationConfig(eos_token_id=[tokens[3]]).save_pretrained(copy)
    reply = ask(local(copy), candidates=())
    assert (reply.text, reply.cut_off) == (tokenizer.decode(tokens[:3]), False)
    assert reply.sent["max_tokens"] == 256

    monkeypatch.setattr("synthony_eval.llm.calls._FIRST_EMBEDDED_LIMIT", 1)
    raised = ask(local(copy), candidates=())
    assert (raised.text, raised.cut_off, raised.sent["max_tokens"]) == (reply.text, False, 4)


def test_the_seed_matters_only_above_temperature_zero(folder, ask):
    def texts(temperature):
        return [ask(local(folder, temperature=temperature), seed=n).text for n in (1, 1, 2)]

    assert len(set(texts(0))) == 1
    first, same, other = texts(20)
    assert first == same != other


@pytest.mark.parametrize("messages", [MESSAGES, [BRIEF, *MESSAGES]])
def test_each_place_goes_to_the_likeliest_whole_name(messages, ranker, log_probability):
    expected, left = [], list(TANGLED)
    while left:
        expected.append(max(left, key=lambda name: log_probability(messages, expected, name)))
        left.remove(expected[-1])
    answer = json.dumps({"ranking": expected}, ensure_ascii=False)
    for order in (TANGLED, TANGLED[::-1]):
        assert ranker.rank(messages, order, 0, 0)[0] == answer


def test_a_system_message_is_read_once_while_it_is_in_use(ranker):
    def passes(brief, question="Rank them."):
        messages = [{"role": "system", "content": brief}, {"role": "user", "content": question}]
        calls = []
        with ranker.network.register_forward_pre_hook(lambda *_: calls.append(1)):
            ranker.rank(messages, ("Only",), 0, 0)
        return len(calls)

    assert passes(BRIEF["content"]) > 2
    for fold in range(8):
        assert passes(f"Fold {fold}.") == 2
        assert passes(BRIEF["content"], f"Case {fold}.") == 1
    assert (passes("Fold 7."), passes("Fold 0.")) == (1, 2)


@pytest.mark.parametrize("stored", ["bfloat16", "float16", "float32"])
def test_without_bfloat16_instructions_any_weights_are_read_without_loss(
    stored, folder, tmp_path, monkeypatch
):
    from synthony_eval.llm.language_model import LanguageModel

    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    copy = shutil.copytree(folder, tmp_path / "copy")
    torch.manual_seed(1)
    config = transformers.AutoConfig.from_pretrained(folder, attention_bias=True)
    transformers.LlamaForCausalLM(config).to(getattr(torch, stored)).save_pretrained(copy)
    plain = transformers.AutoModelForCausalLM.from_pretrained(copy, dtype=torch.float32)
    tokens = tuple(range(40))
    state = LanguageModel(str(copy)).read(tokens, score_all=True)
    expected = plain(torch.tensor([tokens])).logits[0].log_softmax(-1)
    assert torch.allclose(state.log_probabilities, expected, rtol=0, atol=2e-4)


@pytest.mark.skipif(
    not torch.cpu.get_capabilities().get("avx512_bf16"), reason="needs bfloat16 instructions"
)
@pytest.mark.parametrize("family", ["Llama", "Qwen3", "Mistral"])
def test_with_bfloat16_instructions_they_are_used_and_recorded(family, folder, ask, tmp_path):
    from synthony_eval.llm.language_model import LanguageModel

    copy = shutil.copytree(folder, tmp_path / "copy")
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "head_dim": 8}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    heads |= {"sliding_window": 16} if family == "Mistral" else {}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=300, initializer_range=0.15, **sizes, **heads
    )
    torch.manual_seed(1)
    transformers.AutoModelForCausalLM.from_config(config).bfloat16().save_pretrained(copy)
    plain = transformers.AutoModelForCausalLM.from_pretrained(copy, dtype=torch.float32)
    model, tokens = LanguageModel(str(copy)), tuple(range(40))
    state = model.read(tokens[30:], model.read(tokens[:30]), score_all=True)
    expected = plain(torch.tensor([tokens])).logits[0, 30:].log_softmax(-1)
    assert torch.allclose(state.log_probabilities, expected, rtol=0, atol=0.1)
    assert [ask(local(each)).sent["dtype"] for each in (copy, folder)] == ["bfloat16", "float32"]


def test_an_answer_does_not_depend_on_what_is_asked_beside_it(folder, ask, complete, question):
    client, texts = local(folder), [f"Case {'x' * n}." for n in range(4)]
    requests = [question(messages=(BRIEF, {"role": "user", "content": text})) for text in texts]
    together = complete(*((client, request) for request in requests))
    alone = [ask(client, messages=request.messages) for request in requests[::-1]]
    assert [reply.text for reply in together] == [reply.text for reply in alone[::-1]]


def test_the_embedded_models_replies_do_not_age(folder, ask, question):
    ask(local(folder, cache := ReplyCache()))
    age_entries(cache, 1000)
    assert local(folder, cache).cached(question())
    assert not local(folder, ReplyCache(days=1)).cached(question())


def test_sampling_follows_the_probabilities_of_whole_names(ranker, log_probability):
    names, heat, draws = ("ARF", "CART", "CART2"), 8, 150
    scores = torch.tensor([log_probability(MESSAGES, [], name) for name in names])
    wanted = (scores / heat).softmax(0)
    answers = (ranker.rank(MESSAGES, names, heat, seed) for seed in range(draws))
    firsts = Counter(json.loads(text)["ranking"][0] for text, _ in answers)
    assert [firsts[name] / draws for name in names] == pytest.approx(wanted.tolist(), abs=0.09)


def test_only_the_time_that_a_call_runs_counts_against_the_timeout(folder, ask):
    ask(local(folder))
    embedded._worker.submit(time.sleep, 1.2)  # As another model's call would.
    waits = [1.2]  # As a busy machine would, in the middle of the call.
    with torch.nn.modules.module.register_module_forward_hook(
        lambda *_: time.sleep(waits.pop()) if waits else None
    ):
        assert ask(local(folder, timeout=1, attempts=1), candidates=("A", "B")).text
    assert not waits
    with pytest.raises(ProviderError, match="No reply within"):
        ask(local(folder, timeout=1e-6, attempts=1))


def test_a_prompt_that_is_too_long_fails_alone(folder, ask):
    client = local(folder)
    with pytest.raises(ProviderError, match="reads at most 1024"):
        ask(client, "word " * 1000)
    assert ask(client).text


def test_new_weights_in_a_folder_miss_the_cache(folder, ask, question, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    ask(local(copy, ReplyCache()))
    assert local("copy", ReplyCache()).cached(question())
    (copy / "model.safetensors").write_bytes(b"damaged")
    with pytest.raises(FatalProviderError, match="local/copy could not be loaded") as caught:
        ask(local(copy, ReplyCache()))
    assert str(tmp_path) not in str(caught.value)


def test_what_is_not_a_model_is_reported_before_loading(tmp_path):
    with pytest.raises(InputError, match=r"no config\.json"):
        local(tmp_path).check()
    with pytest.raises(InputError, match="neither a folder nor"):
        local(tmp_path / "absent").check()


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr("synthony_eval.errors.find_spec", lambda _: None)
    with pytest.raises(MissingExtraError, match=r"\[local\]"):
        local("owner/model").check()
