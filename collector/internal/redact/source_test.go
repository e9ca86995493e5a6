package redact

import (
	"encoding/base64"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestPythonLineLosesItsSecrets(t *testing.T) {
	for _, line := range []string{
		`client = OpenAI(api_key="hunter2")`,
		`API_KEY: str = 'hunter2'`,
		`os.environ["HF_TOKEN"] = "hunter2"`,
		`os.environ.setdefault("HF_TOKEN", "hunter2")`,
		`load(name, token=f"hunter2", cache=True)`,
		`get(url, headers={"Authorization": "Basic hunter2"})`,
		`get(url, auth=("me", "hunter2"))`,
		`password = os.getenv("DB_PASSWORD", "hunter2")`,
		`wandb.login(key="hunter2")`,
		`login("hunter2")`,
		`connect("postgres://me:hunter2@db/x")`,
		`run("tool --password hunter2")`,
		`run(["tool", "--password", "hunter2"])`,
		`step()  # password=hunter2`,
		`secret = """hunter2`,
		`Client("hunter2a41f09c3b7d24e58a6f1")`,
		`Client("sk-hunter2-abcdefghijklmnopqrst")`,
		`load(name, "hf_hunter2AbCdEfGhIjKlMnOpQrStUvWxYz")`,
		`boto3.Session(key_id, "hunter2UtnFEMI/K7MDeNG/bPxRfiCYzQwLpVKey")`,
		`Client('hunter2xQpLmZtRvBnKcWyHsDfGjAeUoTiNbMq==')`,
		`Client("AIzaSyhunter2-xQpLmZtRvBnK_cWyHsDfGjAeU")`,
		`get("https://host/data?token=hunter2&part=1")`,
		`get(f"https://host/{name}?key=hunter2")`,
		`get("https://host/data?sv=1&sig=hunter2")`,
		`get("https://host/data?X-Amz-Signature=hunter2")`,
		`git("clone https://hunter2@host/repository")`,
		"upload(result(), Options{Password: `hunter2`})",
	} {
		if got := PythonLine(line); strings.Contains(got, "hunter2") || !strings.Contains(got, placeholder) {
			t.Errorf("%s became %s", line, got)
		}
	}
}

// An AWS secret key is 30 random bytes in Base64, and Python's secrets.token_urlsafe gives 32 in the form for URLs.
func TestPythonLineLosesRandomKeys(t *testing.T) {
	for length, encoding := range map[int]*base64.Encoding{30: base64.StdEncoding, 32: base64.RawURLEncoding} {
		random, bytes := rand.NewChaCha8([32]byte{}), make([]byte, length)
		for range 2000 {
			_, _ = random.Read(bytes) // never fails
			if got := PythonLine(`Client("` + encoding.EncodeToString(bytes) + `")`); got != `Client("[redacted]")` {
				t.Error(got)
			}
		}
	}
}

func TestPythonLineKeepsItsCode(t *testing.T) {
	for _, line := range []string{
		`token = logits.argmax(-1).item()`,
		`query, key = self.q(x), self.k(x)`,
		`key, subkey = jax.random.split(key)`,
		`ids = tokenizer(text, return_tensors="pt", pad_token="<pad>").to("cuda")`,
		`api_key = os.environ["OPENAI_API_KEY"]`,
		`model = Qwen2ForSequenceClassification.from_pretrained("Qwen/Qwen2.5-0.5B")  # it's small`,
		`loss = batch["key"].sum()`,
		`images = ImageFolder("/home/me/Data/ImageNet/ILSVRC2012/train")`,
		`model = load("TheBloke/TinyLlama-1.1B-Chat-v1.0-GPTQ", "Wav2Vec2ForAudioFrameClassification")`,
		`checkpoint = load("/mnt/checkpoints/llama-3-8b_lr3e-4_bs256/global_step_12000/mp_rank_00_model_states.pt")`,
		`model = timm.create_model("vit_base_patch16_224.augreg2_in21k_ft_in1k", "google/siglip-so400m-patch14-384")`,
		`load("meta-llama/Meta-Llama-3-70B-Instruct", "deepseek-ai/DeepSeek-R1-Distill-Qwen-32B", "mistralai/Mixtral-8x7B-Instruct-v0.1")`,
		`load("Qwen/Qwen3-235B-A22B-Instruct-2507-FP8", "laion/CLIP-ViT-bigG-14-laion2B-39B-b160k", "TORCH_NCCL_ASYNC_ERROR_HANDLING_TIMEOUT")`,
		"step()  # see `forward`",
	} {
		if got := PythonLine(line); got != line {
			t.Errorf("%s became %s", line, got)
		}
	}
}

func FuzzPythonLine(f *testing.F) {
	f.Add(`f(a, 'b\'', """c""", key=1) # d`)
	f.Fuzz(func(t *testing.T, rest string) {
		const start = `connect(password="hunter2", `
		if got := PythonLine(start + rest); strings.HasPrefix(got, start) {
			t.Errorf("got %s", got)
		}
	})
}
