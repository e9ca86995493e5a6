package redact

import (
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
	} {
		if got := PythonLine(line); strings.Contains(got, "hunter2") || !strings.Contains(got, placeholder) {
			t.Errorf("%s became %s", line, got)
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
