# For ACE's train.py, once it has the line `import embank.ace`:
#
#   EMBANK_STORE=bank python train.py --config ace.yaml [--test]
#
# `data_folder` holds train, dev and test files of a word and its tag on each line.
embeddings:
  EmbankWordEmbeddings-0:
    model: sentence-transformers/all-MiniLM-L6-v2
    layers: -1,-2,-3,-4
    pooling_operation: mean
  EmbankWordEmbeddings-1:
    model: sentence-transformers/all-MiniLM-L12-v2
    layers: '-1'
    pooling_operation: first_last
  EmbankWordEmbeddings-2:
    model: intfloat/e5-small-v2
    layers: -1,-2,-3,-4
    use_scalar_mix: true
    embedding_name: e5-small
targets: ner
ner:
  Corpus: ColumnCorpus-1
  ColumnCorpus-1:
    data_folder: datasets/ner
    column_format: {0: text, 1: ner}
    tag_to_bioes: ner
model:
  FastSequenceTagger:
    hidden_size: 64
    relearn_embeddings: false
    sentence_loss: true
    use_crf: false
model_name: embank_ner
target_dir: resources/taggers/
trainer: ReinforcementTrainer
Controller:
  model_structure: null
ReinforcementTrainer:
  controller_optimizer: SGD
  optimizer: Adam
  sentence_level_batch: true
train:
  learning_rate: 0.003
  max_episodes: 2
  max_epochs: 2
  mini_batch_size: 32
  save_final_model: false
  train_with_dev: false
